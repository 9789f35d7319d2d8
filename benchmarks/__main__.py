"""Run the benchmarks, and publish them in `reports/results/`."""

import argparse
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

from benchmarks import relations
from benchmarks.fields import faults, several, strangers
from benchmarks.fields import tables as fields
from benchmarks.main_job import (
    accuracy,
    advice,
    browse,
    embedding,
    first_fit,
    knowledge,
    page,
    refit,
    scale,
    shipped,
    truth,
)
from benchmarks.section import measure
from labelwarp.errors import LabelwarpError, choose, exit_on_bad_input
from labelwarp.files import read_json
from labelwarp.project.publishing import publish, result_path
from labelwarp.project.results import FORMAT_VERSION
from labelwarp.project.tools import current_commit
from labelwarp.research.report.speed import section_tables
from labelwarp.research.training.devices import select_device
from labelwarp.timing import describe_processor

OF_FIT = {
    "fit-fields": fields.accuracy,
    "fit-fields-headline": fields.headline,
    "fit-fields-truth": fields.truth,
    "fit-fields-tuning": fields.tuning,
    "fit-fields-encoders": fields.encoders,
    "fit-unknown": strangers.unknown_classes,
    "fit-faults": faults.faults,
    "fit-counts": strangers.counts,
    "fit-multi_label": several.several_labels,
    "fit-few_labels": accuracy.few_labels,
    "fit-many_labels": accuracy.many_labels,
    "fit-knowledge": knowledge.gains,
    "fit-truth": truth.promises,
    "fit-agreement": refit.agreement,
    "fit-again": refit.second_fit,
    "fit-again-release": refit.against_release,
    "fit-first-release": first_fit.against_release,
    "fit-tuning_time": first_fit.tuning_time,
    "fit-precision": first_fit.int8_noise,
    "fit-embedding": embedding.throughput,
    "fit-scale": scale.growth,
    "file-accuracy": shipped.forms,
    "file-costs": shipped.costs,
    "label-curves": advice.curves,
    "label-doubts": advice.wrong_labels,
    "label-page": page.next_photo,
    "label-browse": browse.steps,
    "warp-relations": relations.joint_forms,
}
OF_SPEED = ("layer", "training", "peer_training", "inference", "svm", "scaling")


def main() -> None:
    known = dict.fromkeys([*OF_FIT, *OF_SPEED])
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(known)}; all by default")
    parser.add_argument("--data", type=Path, help="a folder with the data sets that docs/accuracy.md lists")
    parser.add_argument("--device", default="auto", choices=["auto", "cpu", "cuda"])
    arguments = parser.parse_args()
    for name in arguments.sections:
        choose(known, name, "benchmark")
    if arguments.data is None and OF_FIT.keys() & arguments.sections:
        raise LabelwarpError(
            "The benchmarks of fit need photos. Give --data FOLDER, as docs/accuracy.md says."
        )
    commit = current_commit()
    for name in arguments.sections or known:
        if name in OF_SPEED:
            publish_speed(name, arguments.device, commit)
        elif arguments.data is None:
            print(f"{name} is passed over: it needs --data FOLDER.")
        elif name.endswith("-release") and not arguments.sections:
            print(f"{name} is passed over: it runs only when it is named.")
        else:
            publish_fit(name, arguments.data, commit)


def publish_fit(name: str, data: Path, commit: str) -> None:
    start = time.monotonic()
    measured = OF_FIT[name](data)
    about = {
        "command": f"make bench ARGS='{name} --data DATA'",
        "commit": commit,
        "hardware": describe_processor(),
    }
    minutes = round((time.monotonic() - start) / 60, 1)
    publish(
        result_path(name),
        {"format_version": FORMAT_VERSION, **about, "minutes": minutes, "measured": asdict(measured)},
    )


def publish_speed(name: str, device_name: str, commit: str) -> None:
    device = select_device(device_name)
    path = result_path("speed" if device.type == "cpu" else f"speed-{device.type}")
    speed: dict[str, Any] = (
        read_json(path) if path.exists() else {"format_version": FORMAT_VERSION, "sections": {}}
    )
    speed["sections"][name] = {
        "command": f"make bench ARGS={name}",
        "commit": commit,
        **measure(name, device),
    }
    print(section_tables(speed, name), flush=True)
    publish(path, speed)


if __name__ == "__main__":
    with exit_on_bad_input():
        main()
