import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from nuosc_dnn.cli.main import main
from nuosc_dnn.core.progress import log

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


def pytest_configure():
    """Parallel workers inherit this. Their idle BLAS threads would otherwise take the cores from one another."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def shared():
    """Real events, AEDL files and GLoBES's answers, which are not part of the repository."""
    path = Path(__file__).resolve().parents[2] / "shared"
    if not path.is_dir():
        pytest.skip("needs ../shared")
    return path


@pytest.fixture
def nuosc(capsys, monkeypatch, tmp_path):
    """Run the command in a scratch folder; gives its status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(log, "handlers", [])  # a handler would keep an earlier test's stderr

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code, out=printed.out, err=printed.err)

    return run


@pytest.fixture(scope="session")
def dune():
    import nuosc_dnn as nd

    return nd.load_experiment()
