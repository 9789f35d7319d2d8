"""The short form of `python -m checks.interruptions`."""

import sys

import pytest

# In DVC's place, so that torch is imported once an attempt.
STAGES_IN_ONE_PROCESS = """
import pathlib
from labelwarp.errors import exit_on_bad_input
from labelwarp.project.stage import TRAINING_STAGES, run_stage
with exit_on_bad_input():
    for stage in ("configure", "download", "taxonomy", "split", *TRAINING_STAGES, "evaluate"):
        if not (done := pathlib.Path(f"{stage}.done")).exists():
            run_stage(stage)
            done.touch()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
def test_a_run_that_is_killed_twice_ends_with_the_same_files(tmp_path):
    from checks.interruptions import check

    summary = check("fewshot", 2, tmp_path, command=[sys.executable, "-c", STAGES_IN_ONE_PROCESS])
    assert "2 kills" in summary
    assert "start-up" not in summary
