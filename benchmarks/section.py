"""One benchmark of the papers' code, without Git: `python -m benchmarks.section NAME DEVICE FILE`."""

import sys
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from typing import Any

import torch

from labelwarp.files import write_json
from labelwarp.project.workspace import Workspace
from labelwarp.research.training.devices import dedicate_process, describe_device, select_device
from labelwarp.timing import describe_processor


def measure(name: str, device: torch.device) -> dict[str, Any]:
    settings = Workspace("bench").settings
    dedicate_process(device)
    return {
        "hardware": describe_processor() if device.type == "cpu" else describe_device(device),
        "inputs": f"dataset={settings.dataset} preset={settings.preset}",
        "comparisons": [asdict(each) for each in import_module(f"benchmarks.{name}").run(device)],
    }


if __name__ == "__main__":
    name, device, file = sys.argv[1:]
    write_json(Path(file), measure(name, select_device(device)))
