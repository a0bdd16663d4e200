"""Every name in the API reference is documented in NumPy's style, and its example runs."""

import doctest
import inspect
import pkgutil
import re
import sys
from pathlib import Path

import numpy as np
import pytest

import faceland_bench as fb
from faceland_bench import datasets, metrics, running, tasks

REFERENCE = (Path(__file__).parents[1] / "docs/reference.md").read_text("utf-8")
NAMES = re.findall(r"^::: (\S+)", REFERENCE, re.MULTILINE)
DOCUMENTED = [pkgutil.resolve_name(name) for name in NAMES]


def test_the_reference_has_every_exported_name():
    for module in (fb, metrics, running, datasets, tasks):
        exported = [getattr(module, name) for name in module.__all__]
        assert [x for x in exported if x not in DOCUMENTED and not inspect.ismodule(x)] == []


@pytest.mark.parametrize("function", list(filter(inspect.isfunction, DOCUMENTED)))
def test_a_function_states_its_typed_parameters_and_result(function):
    text, signature = inspect.getdoc(function), inspect.signature(function)
    listed = text.partition("\nParameters\n")[2].partition("\nReturns\n")
    names = ", ".join(re.findall(r"^(\S.*?) : ", listed[0], re.MULTILINE)).split(", ")
    assert sorted(names) == sorted(signature.parameters) and listed[1]
    for parameter in signature.parameters.values():
        assert parameter.annotation is not parameter.empty
        assert parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)


@pytest.mark.parametrize("kind", list(filter(inspect.isclass, DOCUMENTED)))
def test_public_methods_are_described(kind):
    methods = {name: inspect.getattr_static(kind, name) for name in vars(kind) if name[0] != "_"}
    routines = {k: v for k, v in methods.items() if inspect.isfunction(getattr(v, "__func__", v))}
    assert [name for name in routines if not inspect.getdoc(getattr(kind, name))] == []


@pytest.mark.parametrize("name", NAMES)
def test_the_example_runs(name):
    thing = pkgutil.resolve_name(name)
    known = vars(sys.modules[thing.__module__]) | {"fb": fb, "np": np, "Path": Path}
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(thing), known, name, None, None)
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert outcome.attempted and not outcome.failed
