"""The built packages, used away from the checkout."""

import json
import os
import subprocess
import sys
import tarfile
import zipfile

from hatchling.builders.sdist import SdistBuilder
from hatchling.builders.wheel import WheelBuilder

from tests.support.paths import ROOT


def build_wheel(source_directory, output_directory):
    (wheel,) = WheelBuilder(str(source_directory)).build(directory=str(output_directory), versions=["standard"])
    return zipfile.ZipFile(wheel)


def test_the_wheel_from_the_sdist_is_complete_and_runs_beside_a_user_s_passes_module(tmp_path):
    (sdist,) = SdistBuilder(str(ROOT)).build(directory=str(tmp_path))
    with tarfile.open(sdist) as archive:
        archive.extractall(tmp_path / "source")
    (source_directory,) = (tmp_path / "source").iterdir()
    with build_wheel(source_directory, tmp_path / "a") as wheel, build_wheel(ROOT, tmp_path / "b") as direct_wheel:
        assert wheel.namelist() == direct_wheel.namelist()
        assert {name.partition("/")[0].partition("-")[0] for name in wheel.namelist()} == {"hamcomp"}
        wheel.extractall(tmp_path / "site")
    (tmp_path / "passes.py").write_text("raise SystemExit('the wrong module was imported')")
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}

    def run_python(*arguments):
        return subprocess.check_output([sys.executable, *arguments], cwd=tmp_path, env=environment, text=True)

    assert str(tmp_path) in run_python("-c", "import hamcomp.passes as passes; print(passes.__file__)")
    run_python("-m", "hamcomp", "example", "circle")
    assert json.loads(run_python("-m", "hamcomp", "run", "circle.yaml", "--json"))["train_accuracy"] == 1
