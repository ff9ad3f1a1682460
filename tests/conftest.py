import json
import shutil
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings

from hamcomp.cli import invoke
from tests.support.paths import ROOT

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def private_cache_directory(tmp_path_factory, monkeypatch):
    """Keeps the checkpoints of sweeps out of the user's cache."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command in this process, in a temporary directory that holds examples/."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments):
        capsys.readouterr()
        status = invoke([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return run_command
