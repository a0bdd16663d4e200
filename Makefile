PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
PUJ_LABELS := faceland_bench/datasets/importers/puj_t360_landmarks.csv

.PHONY: demo test lint docs

demo: .venv/core
	$(BIN)/fbench demo --overwrite

test: .venv/everything
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

lint: .venv/everything
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/everything
	PATH="$(BIN):$$PATH" mkdocs build --strict
	$(BIN)/fbench leaderboard results/puj-landmarks -o build/manual/board --rescore --data $(PUJ_LABELS)
	$(BIN)/fbench leaderboard results -o build/manual/board

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet -e .
	touch $@

.venv/everything: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet -c constraints.txt -e ".[baselines,aam,onnx,cluster,formats,dev,docs]"
	touch $@
