import re
import subprocess
import sys

import pytest


@pytest.fixture
def fuzz(root, tmp_path):
    def fuzz(*arguments):
        command = [sys.executable, "-m", "checks.fuzz", *arguments, "--faults", tmp_path]
        return subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)

    return fuzz


@pytest.mark.parametrize("target", ["taxonomy", "labels", "archives"])
def test_a_short_run_is_clean(fuzz, tmp_path, target):
    run = fuzz(target, "--minutes", "0.01")
    assert run.returncode == 0, run.stdout + run.stderr
    total, *outcomes = (int(count.replace(",", "")) for count in re.findall(r"(?m)^ *([\d,]+) ", run.stdout))
    assert total == sum(outcomes) > 0
    assert not any(tmp_path.iterdir())


def test_a_case_over_its_time_is_saved_and_fails_the_run(fuzz, tmp_path):
    run = fuzz("taxonomy", "--minutes", "0.005", "--case-seconds", "1e-9")
    assert run.returncode == 1
    assert "over 1e-09 seconds" in next(tmp_path.glob("*/fault.log")).read_text()
