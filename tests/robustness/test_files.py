"""Full disks, killed writers and simultaneous ones."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from dvc.ignore import DvcIgnorePatterns

from labelwarp.files import atomic_path, read_json, write_json, write_text

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX locks and limits")


def python(script, folder):
    prelude = "import os, pathlib; from labelwarp.files import *; path = pathlib.Path('kept.txt')\n"
    return subprocess.run(
        [sys.executable, "-c", prelude + script], cwd=folder, capture_output=True, text=True
    )


def test_a_full_disk_keeps_the_old_file_and_names_the_new_one(tmp_path):
    write_text(tmp_path / "kept.txt", "old")
    script = (
        "import resource; from labelwarp.errors import exit_on_bad_input\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))\n"
        "with exit_on_bad_input(): write_text(path, 'new' * 100)"
    )
    finished = python(script, tmp_path)
    assert finished.returncode == 1
    assert finished.stderr == "error: Could not write kept.txt: File too large. Free some space and rerun.\n"
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"kept.txt": "old"}


def test_what_killed_writers_leave_is_hidden_from_dvc_and_does_not_pile_up(root, tmp_path):
    write_text(tmp_path / "kept.txt", "old")
    for _ in range(3):
        python("with atomic_path(path) as part: part.write_text('ne'); os.kill(os.getpid(), 9)", tmp_path)
    leftover, its_lock = sorted(tmp_path.glob(".*"))
    assert (tmp_path / "kept.txt").read_text() == "old"
    ignored = DvcIgnorePatterns((root / ".dvcignore").read_text().splitlines(), str(tmp_path), "/")
    assert ignored.matches(str(tmp_path), leftover.name)
    assert ignored.matches(str(tmp_path), its_lock.name)
    assert not ignored.matches(str(tmp_path), "kept.txt")

    (tmp_path / ".data.tar.gz.partial").touch()  # another program's
    write_text(tmp_path / "other.txt", "")
    assert sorted(file.name for file in tmp_path.iterdir()) == [
        ".data.tar.gz.partial",
        "kept.txt",
        "other.txt",
    ]


def test_a_live_writers_file_is_left_alone(tmp_path):
    with atomic_path(tmp_path / "kept.txt") as partial:
        partial.write_text("slow")
        assert python("write_text(path, 'quick')", tmp_path).returncode == 0
    assert (tmp_path / "kept.txt").read_text() == "slow"


def test_another_nodes_file_is_left_alone_though_its_lock_is_not_seen_here(tmp_path):
    other_node = "import fcntl, platform; fcntl.flock = lambda *_: None; platform.node = lambda: 'other'\n"
    with atomic_path(tmp_path / "kept.txt") as partial:
        partial.write_text("slow")
        assert python(other_node + "write_text(path, 'quick')", tmp_path).returncode == 0
    assert (tmp_path / "kept.txt").read_text() == "slow"


def test_the_file_that_is_written_is_not_locked(tmp_path):
    """On an SMB mount, a lock makes writes through any other descriptor fail."""
    import fcntl

    with atomic_path(tmp_path / "kept.txt") as partial, partial.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        file.write("new")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"kept.txt": "new"}


def test_simultaneous_writers_show_a_reader_whole_files_only(tmp_path):
    def write_and_read(number):
        write_json(tmp_path / "shared.json", [number] * 1000)
        return read_json(tmp_path / "shared.json")

    with ThreadPoolExecutor(4) as pool:
        assert all(seen == seen[:1] * 1000 for seen in pool.map(write_and_read, range(100)))
    assert [file.name for file in tmp_path.iterdir()] == ["shared.json"]


def test_a_checkpoint_is_named_by_its_stages_settings_and_outlives_its_stage(tmp_path, monkeypatch):
    """It stays until another stage starts, because by then DVC has stored the weights."""
    from checks.tiny_project import make_tiny_project
    from labelwarp.project.layout import MANIFEST, SPLIT
    from labelwarp.project.papers import PaperTask
    from labelwarp.project.workspace import Workspace
    from labelwarp.research.task import Trained
    from labelwarp.research.training.loop import History
    from labelwarp.research.training.weights import Weights

    make_tiny_project(tmp_path, "fewshot", {})
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DVC_ROOT", raising=False)
    MANIFEST.touch(), SPLIT.touch()
    stage, faster, other_warp, parallel = (Workspace("pretrain-baseline") for _ in range(4))
    faster.settings.pretrain.learning_rate *= 2
    other_warp.settings.warp.delta = 3.0
    parallel.settings.processes = 2
    assert other_warp.checkpoint == stage.checkpoint
    assert len({stage.checkpoint, faster.checkpoint, parallel.checkpoint}) == 3

    for workspace in (stage, faster):
        write_text(workspace.checkpoint, "")
    PaperTask(stage).save("baseline", Trained(Weights({}, {}), History([], 0.0)))
    Workspace("pretrain-baseline").remove_spent_checkpoints()
    assert stage.checkpoint.exists()
    Workspace("finetune-control").remove_spent_checkpoints()
    assert list(Path(".cache/checkpoints").resolve().iterdir()) == [faster.checkpoint]
