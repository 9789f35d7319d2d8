"""Everything that needs a GPU, in eight minutes: `make test-gpu`, or `python -m checks.gpu`.

It runs the tests marked `gpu`, a short run of the `paper` preset on `glyphs`, and benchmarks on that run.
It needs no network, Git or DVC, and ONNX Runtime may lack CUDA. The run has a
temporary project, so this one's settings and results stay as they are.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from checks.bare_project import ROOT, STAGES, environment, make_bare_project
from labelwarp.errors import LabelwarpError, exit_on_bad_input, listed
from labelwarp.files import read_json, write_json
from labelwarp.model_file.runtime import starts_cuda
from labelwarp.project.layout import INFERENCE_SPEED, RUN
from labelwarp.project.results import FORMAT_VERSION
from labelwarp.threads import usable_cores

_SHORT_PAPER_RUN = {
    "preset": "paper",
    "pretrain": {"steps": 200, "validate_every": 100},
    "finetune": {"steps": 100, "validate_every": 50},
}
_SHOWN_LINES = 300
_SHARE_OF_A_STEP = 0.6  # of the time that is left, so that a slow step leaves some to the others


@dataclass
class Steps:
    """Runs commands until a deadline, and writes the results after each, so that a kill loses one."""

    file: Path
    results: dict[str, Any]
    deadline: float
    failed: list[str] = field(default_factory=list)

    def run(self, title: str, *arguments: str, folder: Path, **outputs: Path) -> bool:
        started, step = time.monotonic(), self.results["steps"].setdefault(title, {"passed": False})
        try:
            finished = subprocess.run(
                [sys.executable, "-m", *arguments],
                cwd=folder,
                env=environment(),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                timeout=_SHARE_OF_A_STEP * (self.deadline - started),
                check=False,
            )
            step["passed"], lines = not finished.returncode, finished.stdout.splitlines()
        except subprocess.TimeoutExpired:
            lines = ["The time ran out."]
        step["seconds"] = round(time.monotonic() - started, 1)
        if step["passed"]:
            step |= {name: read_json(folder / file) for name, file in outputs.items()}
        else:
            step["output"] = lines[-_SHOWN_LINES:]
            self.failed.append(title)
        write_json(self.file, self.results)
        print(f"{title}: {'passed' if step['passed'] else 'FAILED'} in {step['seconds']:g} s", flush=True)
        return bool(step["passed"])


def train_and_time(steps: Steps, project: Path, device: str) -> None:
    make_bare_project(project, _SHORT_PAPER_RUN | {"device": device})
    outputs = {"gather": {"run": RUN}, "benchmark": {"speed": INFERENCE_SPEED}}
    for stage in STAGES:
        if not steps.run(stage, "labelwarp.project.stage", stage, folder=project, **outputs.get(stage, {})):
            return
    # The other benchmarks compare with libraries that only `make bench` installs, or take minutes.
    for name in ("layer", "training", *(["inference"] if device == "cpu" or starts_cuda() else [])):
        arguments, file = ("benchmarks.section", name, device), Path(f"{name}.json")
        steps.run(f"benchmark {name}", *arguments, str(file), folder=project, section=file)


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m checks.gpu", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("reports/gpu.json"), help="the results file")
    parser.add_argument("--minutes", type=float, default=8, help="what has not run by then has failed")
    parser.add_argument(
        "--device", default="cuda", choices=["cuda", "cpu"], help="cpu tries the check itself"
    )
    given = parser.parse_args(arguments)
    if given.device == "cuda" and not torch.cuda.is_available():
        raise LabelwarpError(
            "PyTorch finds no CUDA device, so nothing was tested. Without one, use `make test`."
        )
    about = {
        "format_version": FORMAT_VERSION,
        "device": torch.cuda.get_device_name() if given.device == "cuda" else "cpu",
        "torch": version("torch"),
        "onnxruntime_starts_cuda": starts_cuda(),
    }
    steps = Steps(given.out, about | {"steps": {}}, time.monotonic() + 60 * given.minutes)
    os.environ["LABELWARP_TEST_DEVICE"] = given.device
    tests = ("pytest", "-q", "--tb=short", f"--numprocesses={min(4, usable_cores())}", "-m", "gpu")
    steps.run("tests", *tests, "tests/research/devices", folder=ROOT)
    with tempfile.TemporaryDirectory() as project:
        train_and_time(steps, Path(project), given.device)
    if steps.failed:
        raise LabelwarpError(f"These failed: {listed(steps.failed)}. {given.out} has their last lines.")


if __name__ == "__main__":
    with exit_on_bad_input():
        main(sys.argv[1:])
