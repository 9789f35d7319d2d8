"""A practitioner's three commands, timed, on a long-tailed folder cut from a public data set.

    python -m benchmarks.long_tail cifar100 /path/to/cifar100 WORK_FOLDER

The source is a folder of class folders. The result is published as `long_tail`, or `long_tail-NAME`.
"""

import argparse
import json
import shlex
import shutil
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from openpyxl import Workbook

from labelwarp.errors import LabelwarpError, exit_on_bad_input
from labelwarp.files import read_json
from labelwarp.project.publishing import publish, result_path
from labelwarp.project.results import portable
from labelwarp.project.tools import DVC, current_commit
from labelwarp.project.workspace import CLASSIFIER, RUN
from labelwarp.readers.listing import list_labelled
from labelwarp.taxonomy import Taxonomy

COMMON_CLASSES, COMMON_IMAGES, MOST_RARE_IMAGES, TEST_IMAGES = 60, 100, 5, 25
LABELWARP = (sys.executable, "-m", "labelwarp")


def cut_long_tail(source: Path, taxonomy: Taxonomy, folder: Path) -> set[str]:
    """Write `train/` and `test/` class folders, and return the rare classes."""
    listing, rng = list_labelled(source), np.random.default_rng(0)
    files: dict[str, dict[bool, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for path, label, part in zip(listing.paths, listing.labels, listing.parts, strict=True):
        if label is not None:
            files[label][part == "test"].append(path)
    names = dict(zip(files, taxonomy.match(list(files)), strict=True))

    rare = set()
    for rank, label in enumerate(rng.permutation(sorted(files))):
        count = COMMON_IMAGES if rank < COMMON_CLASSES else 1 + rank % MOST_RARE_IMAGES
        training, testing = (rng.permutation(np.array(files[label][test], object)) for test in (False, True))
        # Test images come from the source's own test part, where it has one beside a training part.
        pool = [*training, *testing]
        for part, chosen in (("train", pool[:count]), ("test", pool[-TEST_IMAGES:])):
            (folder / part / names[label]).mkdir(parents=True)
            for path in chosen:
                shutil.copyfile(path, folder / part / names[label] / path.name)
        if rank >= COMMON_CLASSES:
            rare.add(names[label])
    return rare


def write_spreadsheet(taxonomy: Taxonomy, path: Path) -> None:
    """As a person would keep it: a title, a header, and names with capitals and spaces."""
    workbook = Workbook()
    sheet = workbook.worksheets[0]
    for row in (["Our classes"], [], ["Child", "Parent"]):
        sheet.append(row)
    for pair in taxonomy.implications:
        sheet.append([name.replace("_", " ").capitalize() for name in pair])
    workbook.save(path)


def timed(*command: str | Path, folder: Path) -> tuple[str, float]:
    start = time.monotonic()
    finished = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, encoding="utf-8", check=False)
    if finished.returncode:
        raise LabelwarpError(f"`{shlex.join(map(str, command))}` failed, for the reason above.")
    return finished.stdout, round(time.monotonic() - start, 1)


def score_predictions(lines: str, rare: set[str]) -> dict[str, float]:
    right: dict[str, list[bool]] = defaultdict(list)
    probabilities = []
    for prediction in map(json.loads, lines.splitlines()):
        truth = Path(prediction["image"]).parent.name
        right["rare" if truth in rare else "common"].append(prediction["label"] == truth)
        probabilities.append(prediction["probability"])
    accuracies = {size: round(100 * statistics.fmean(answers), 2) for size, answers in right.items()}
    return {**accuracies, "mean_probability": round(100 * statistics.fmean(probabilities), 2)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("name", choices=["cifar100", "mini_imagenet"])
    parser.add_argument("source", type=Path)
    parser.add_argument("work", type=Path, help="a new folder, for the images and the project")
    parser.add_argument("--backbone", help="by default, what `labelwarp init` picks")
    arguments = parser.parse_args()
    commit, work = current_commit(), arguments.work.resolve()
    work.mkdir(parents=True)

    shipped = Taxonomy.load(Path("taxonomies") / f"{arguments.name}.yaml")
    rare = cut_long_tail(arguments.source, shipped, work / "images")
    seconds = {}
    if arguments.name == "cifar100":
        name, taxonomy = "long_tail", work / "classes.xlsx"
        write_spreadsheet(shipped, taxonomy)
    else:  # drafted from the folders' plain names, and used without a correction
        name, taxonomy = f"long_tail-{arguments.name}", work / "draft.yaml"
        _, seconds["wordnet"] = timed(
            *LABELWARP, "taxonomy", "wordnet", "images", "-o", taxonomy, folder=work
        )

    options = ["--backbone", arguments.backbone] if arguments.backbone else []
    project = work / "project"
    _, seconds["init"] = timed(
        *LABELWARP, "init", project, "--images", "images", "--taxonomy", taxonomy, *options, folder=work
    )
    _, seconds["repro"] = timed(*DVC, "repro", folder=project)
    lines, seconds["predict"] = timed(
        *LABELWARP, "predict", "--model", CLASSIFIER, "--json", work / "images/test", folder=project
    )

    words = [
        "python",
        "-m",
        "benchmarks.long_tail",
        arguments.name,
        portable(str(arguments.source)),
        "WORK_FOLDER",
    ]
    result = {
        "command": shlex.join([*words, *options]),
        "commit": commit,
        **read_json(project / RUN),
        "minutes": round(sum(seconds.values()) / 60, 1),
        "command_seconds": seconds,
        "predicted": score_predictions(lines, rare),
    }
    print(f"Published {publish(result_path(name), result)}")


if __name__ == "__main__":
    with exit_on_bad_input():
        main()
