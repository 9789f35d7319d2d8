"""What the user sees when the machine, and not the input, is at fault."""

import errno
import os
import shutil
import sys

import pytest

from labelwarp.errors import LabelwarpError, exit_on_bad_input
from labelwarp.files import atomic_path, write_text

FULL = os.strerror(errno.ENOSPC)
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes and links")


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (OSError(errno.ENOSPC, FULL), f"Could not write a file: {FULL}. Free some space and rerun."),
        (
            shutil.Error([("a", "b", f"[Errno {errno.ENOSPC}] {FULL}")] * 50),
            f"Could not write a file: {FULL}.",
        ),
        (FileNotFoundError(errno.ENOENT, "No such file", "a.csv"), "a.csv: No such file."),
        (MemoryError(), "There is too little memory."),
        (RuntimeError("DefaultCPUAllocator: can't allocate memory"), "There is too little memory."),
        (LabelwarpError("'\x1b[2J'\nis odd"), "'\\x1b[2J'\nis odd"),
    ],
)
def test_one_short_message(error, message):
    with pytest.raises(SystemExit) as exited, exit_on_bad_input():
        raise error
    assert exited.value.code.startswith(f"error: {message}")
    assert len(exited.value.code) < 120


def test_a_fault_of_ours_keeps_its_traceback():
    with pytest.raises(KeyError), exit_on_bad_input():
        raise KeyError


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EACCES])
def test_a_failed_write_names_the_users_file(tmp_path, code):
    with (
        pytest.raises(SystemExit) as exited,
        exit_on_bad_input(),
        atomic_path(tmp_path / "m.onnx") as partial,
    ):
        raise OSError(code, os.strerror(code), str(partial))
    assert f"{tmp_path / 'm.onnx'}: {os.strerror(code)}." in exited.value.code
    assert not any(tmp_path.iterdir())


@posix
def test_a_write_keeps_the_mode_and_goes_through_a_link(tmp_path):
    write_text(target := tmp_path / "store/m.txt", "old")
    target.chmod(0o640)
    (link := tmp_path / "latest.txt").symlink_to("store/m.txt")
    write_text(link, "new")
    assert (link.is_symlink(), target.read_text(), target.stat().st_mode & 0o777) == (True, "new", 0o640)
