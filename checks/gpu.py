"""Everything that needs a GPU: the tests marked `gpu`, the default pipeline, and the benchmarks on it.

    make test-gpu

The pipeline runs in a temporary project, so this one's settings, models and results stay as they are.
The tests' logic has run only with the CPU in the GPU's place, so their tolerances are estimates. They need no
installation: `PYTHONPATH=src pytest tests/research/devices/test_layer.py` takes torch, NumPy and SciPy.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
import yaml

from labelwarp.errors import LabelwarpError, exit_on_bad_input
from labelwarp.files import write_text
from labelwarp.project.layout import PARAMS
from labelwarp.project.scaffold import create_project
from labelwarp.project.tools import DVC

_ROOT = Path(__file__).resolve().parents[1]
_PARAMS = {"device": "cuda", "data": {"path": "data/local"}, "taxonomy": {"path": "taxonomies"}}
# The other sections compare with libraries that only `make bench` installs, or take minutes.
_BENCHMARKS = ("layer", "training", "inference")


def run(title: str, *command: str, folder: Path) -> None:
    started, environment = time.monotonic(), os.environ | {"PYTHONPATH": str(_ROOT)}
    if subprocess.run(command, cwd=folder, env=environment, check=False).returncode:
        raise LabelwarpError(f"{title} failed on {torch.cuda.get_device_name()}. The output above says why.")
    print(f"{title} took {time.monotonic() - started:.0f} seconds.", flush=True)


def main() -> None:
    if not torch.cuda.is_available():
        raise LabelwarpError(
            "PyTorch finds no CUDA device, so nothing was tested. Without one, use `make test`."
        )
    os.environ["LABELWARP_TEST_DEVICE"] = "cuda"
    run("The tests", sys.executable, "-m", "pytest", "-m", "gpu", "tests/research/devices", folder=_ROOT)
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(scratch)
        create_project(project, {})
        write_text(project / PARAMS, yaml.safe_dump(_PARAMS))
        run("The pipeline", *DVC, "repro", folder=project)
        run(
            "The benchmarks",
            sys.executable,
            "-m",
            "benchmarks",
            "--device=cuda",
            *_BENCHMARKS,
            folder=project,
        )


if __name__ == "__main__":
    with exit_on_bad_input():
        main()
