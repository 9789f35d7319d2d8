"""Run the benchmarks, and publish them as `reports/results/speed.json`."""

import argparse
from dataclasses import asdict
from importlib import import_module
from typing import Any

from labelwarp.errors import choose, exit_on_bad_input
from labelwarp.files import read_json
from labelwarp.project.publishing import publish, result_path
from labelwarp.project.results import FORMAT_VERSION
from labelwarp.project.tools import current_commit
from labelwarp.project.workspace import Workspace
from labelwarp.research.report.speed import section_tables
from labelwarp.research.training.devices import dedicate_process, describe_device, select_device
from labelwarp.timing import describe_processor

SECTIONS = {
    name: f"benchmarks.{name}"
    for name in ("layer", "training", "peer_training", "inference", "svm", "scaling")
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; all by default")
    parser.add_argument("--device", default="auto", choices=["auto", "cpu", "cuda"])
    arguments = parser.parse_args()
    modules = {name: choose(SECTIONS, name, "benchmark") for name in arguments.sections or SECTIONS}
    device, commit, settings = select_device(arguments.device), current_commit(), Workspace("bench").settings
    dedicate_process(device)

    path = result_path("speed" if device.type == "cpu" else f"speed-{device.type}")
    speed: dict[str, Any] = (
        read_json(path) if path.exists() else {"format_version": FORMAT_VERSION, "sections": {}}
    )
    for name, module in modules.items():
        speed["sections"][name] = {
            "command": f"make bench ARGS={name}",
            "commit": commit,
            "hardware": describe_processor() if device.type == "cpu" else describe_device(device),
            "inputs": f"dataset={settings.dataset} preset={settings.preset}",
            "comparisons": [asdict(comparison) for comparison in import_module(module).run(device)],
        }
        print(section_tables(speed, name), flush=True)
        publish(path, speed)


if __name__ == "__main__":
    with exit_on_bad_input():
        main()
