import os
import signal
import stat
import subprocess
import sys

import pytest

from hamcomp import CompileError
from hamcomp.runtime.files import write_atomically, write_text

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses /dev/fd and POSIX signals")


@pytest.mark.parametrize("mode", [0o444, 0o400, 0o555])
def test_a_read_only_file_is_not_replaced_even_through_a_link(tmp_path, mode):
    write_text(tmp_path / "file", "old")
    (tmp_path / "file").chmod(mode)
    (tmp_path / "link").symlink_to("file")
    for name in ("file", "link"):
        with pytest.raises(CompileError, match="read-only"):
            write_text(tmp_path / name, "new")
    assert (tmp_path / "file").read_text() == "old"


def test_a_replaced_file_keeps_its_mode_and_a_new_one_follows_the_umask(tmp_path):
    (tmp_path / "old").touch(0o640)
    (tmp_path / "reference").touch()
    write_text(tmp_path / "old", "text")
    write_text(tmp_path / "new", "text")
    assert stat.S_IMODE((tmp_path / "old").stat().st_mode) == 0o640
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "reference").stat().st_mode


@pytest.mark.parametrize("template", ["/dev/fd/{}", "/proc/self/fd/{}"])
@pytest.mark.parametrize("mode", ["ab", "r+b"])
def test_a_descriptor_is_written_at_its_offset(tmp_path, template, mode):
    (tmp_path / "log").write_text("1")
    with open(tmp_path / "log", mode, buffering=0) as log:
        log.seek(1)
        write_text(template.format(log.fileno()), "2")
        (tmp_path / "link").symlink_to(template.format(log.fileno()))
        with write_atomically(tmp_path / "link") as temporary_path:
            temporary_path.write_text("3")
        log.write(b"4")
    assert (tmp_path / "log").read_text() == "1234"


SCRIPT = """
import os, signal, sys
from hamcomp.runtime.files import write_text

def iter_chunks():
    yield "new"
    os.kill(os.getpid(), int(sys.argv[1]))
    yield " text"

signal.signal(int(sys.argv[1]), getattr(signal, sys.argv[2]))
write_text(sys.argv[3], iter_chunks())
"""


@pytest.mark.parametrize(
    ("name", "disposition"),
    [("SIGHUP", "SIG_DFL"), ("SIGTERM", "SIG_DFL"), ("SIGQUIT", "SIG_DFL"), ("SIGHUP", "SIG_IGN")],
)
def test_a_signal_during_a_write_leaves_one_whole_file(tmp_path, name, disposition):
    number = int(getattr(signal, name))
    (tmp_path / "file").write_text("old")
    status = subprocess.call([sys.executable, "-c", SCRIPT, str(number), disposition, tmp_path / "file"])
    expected = (0, "new text") if disposition == "SIG_IGN" else (128 + number, "old")
    assert (status, (tmp_path / "file").read_text()) == expected
    assert os.listdir(tmp_path) == ["file"]
