"""The command as a process: its standard streams, signals and environment."""

import os
import signal
import subprocess
import sys

import pytest

from tests.support.paths import ROOT

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX devices and signals")

CIRCLE = ROOT / "examples" / "circle.yaml"


def run_command(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run([sys.executable, "-m", "hamcomp", *arguments], text=True, check=False, **options)


def test_output_to_dev_stdout_is_appended_to_a_redirected_file(tmp_path):
    (tmp_path / "log.txt").write_text("earlier\n")
    with open(tmp_path / "log.txt", "a") as log:
        assert run_command("compile", CIRCLE, "-o", "/dev/stdout", stdout=log).returncode == 0
    text = (tmp_path / "log.txt").read_text()
    assert text.startswith("earlier\n") and "OPENQASM" in text and "measure" in text


@pytest.mark.parametrize(
    ("arguments", "stream", "status"),
    [
        (["--help"], "stdout", 141),
        (["example"], "stdout", 141),
        (["compile", CIRCLE, "-o", "/dev/stdout"], "stdout", 141),
        (["example", "unknown"], "stderr", 2),
    ],
)
def test_a_closed_pipe_is_not_reported_as_a_mismatch(arguments, stream, status):
    reader, writer = os.pipe()
    os.close(reader)
    process = run_command(*arguments, **{stream: writer})
    os.close(writer)
    assert (process.returncode, process.stderr or "") == (status, "")


INTERRUPT_IMPORT = """
import runpy, signal, sys

signal.signal(signal.SIGINT, signal.default_int_handler)
module = sys.argv.pop(1)
sys.addaudithook(lambda event, arguments: event == "import" and arguments[0] == module and signal.raise_signal(2))
runpy.run_module("hamcomp", run_name="__main__")
"""


@pytest.mark.parametrize("module", ["typer", "numpy"])
def test_ctrl_c_during_start_up_prints_nothing(module):
    process = subprocess.run([sys.executable, "-c", INTERRUPT_IMPORT, module, "analyze", CIRCLE], capture_output=True)
    assert (process.returncode, process.stderr) == (128 + signal.SIGINT, b"")


def test_a_plot_ignores_an_unknown_back_end_and_a_matplotlibrc_that_needs_latex(tmp_path):
    (tmp_path / "matplotlibrc").write_text("text.usetex: True\nfont.family: missing\n")
    environment = os.environ | {"MPLBACKEND": "Qt4Agg", "MATPLOTLIBRC": str(tmp_path / "matplotlibrc")}
    process = run_command("scale", CIRCLE, "--vary", "hidden=1", "--plot", tmp_path / "plot.png", env=environment)
    assert (process.returncode, "Traceback" in process.stderr, "findfont" in process.stderr) == (0, False, False)
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
