import os
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from lab import make_lab

from faceland_bench import files
from faceland_bench.cli.main import main
from faceland_bench.tasks import open_benchmark


@pytest.fixture(scope="session", autouse=True)
def home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FBENCH_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("HF_HUB_OFFLINE", "1")
        yield files.home()


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


_REAL = os.environ.get("FBENCH_REAL_DATA") and Path(os.environ["FBENCH_REAL_DATA"]).resolve()


@pytest.fixture(scope="session")
def real():
    return _REAL or pytest.skip("FBENCH_REAL_DATA is not set")


@pytest.fixture(scope="session")
def fbench():
    """Run a command. With `fails`, it must end in one clean error that says so."""

    def call(*arguments, fails=None):
        done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert (done.exit_code != 0) == (fails is not None), done.output
        assert (fails or "") in done.stderr
        return done

    return call


@pytest.fixture(scope="session")
def demo(home):
    return open_benchmark("demo-landmarks")


@pytest.fixture(scope="session")
def predictions(demo):
    """In-memory submissions for demo-landmarks, with an error of about `noise` pixels."""

    def make(noise=1.0, seed=0, **declared):
        random, folds = np.random.default_rng(seed), {}
        for fold in demo.folds:
            test = demo.test(fold)
            points = (test.points + random.normal(0, noise, test.points.shape)).round(3)
            folds[str(fold)] = dict(zip(test.ids, points.tolist(), strict=True))
        return {"folds": folds, **declared}

    return make


@pytest.fixture
def lab():
    return make_lab()
