"""`--normal` and `--catch` beside anomalib, on tiles and solar cells."""

import math
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import binary_dilation

from benchmarks.fields.jobs import Figures, Job, stored
from benchmarks.fields.tables import column_of, titles_of
from benchmarks.main_job.measured import DRAWS, Measured
from benchmarks.main_job.photos import label_table
from labelwarp.fit_options import FitOptions
from labelwarp.main_job import fit_dataset
from labelwarp.readers.dataset import read_dataset
from labelwarp.steps.normality import evidence_map
from labelwarp.taxonomy.classes import ABNORMAL
from labelwarp.validation.assessment import answer

NORMAL = {"magnetic_tile": "no defect", "solar_cells": "functional solar cell"}
_GOOD, _FAULTS, _CATCH = 20, 30, 90


def faults(data: Path, held_out: bool = False) -> Measured:
    table = Measured(
        f"Per cent of test photos, over 5 draws of {_GOOD} good photos. The peer is the better on `train` "
        "of anomalib's PatchCore and AnomalyDINO, each with its defaults, and takes no faults. A peak counts "
        "within one patch of the mask. The unseen kind is each kind of fault in turn.",
        ["", *titles_of(list(NORMAL))],
    )
    jobs = [[Job(data, field, _GOOD, seed, False, held_out) for seed in DRAWS] for field in NORMAL]
    alone, taught = (
        [
            [stored(f"normal, {count} faults", partial(_ours, faults=count), job) for job in each]
            for each in jobs
        ]
        for count in (0, _FAULTS)
    )
    unseen = [
        [stored("normal, unseen kind", partial(_ours, faults=_FAULTS, unseen=True), job) for job in jobs[0]]
    ]

    def add(title: str, runs: list[list[Figures]], key: str) -> None:
        cells = ["" if np.isnan(each).all() else each.tolist() for each in column_of(runs, key)]
        table.add(title, *cells, *[""] * (len(NORMAL) - len(cells)))

    for title, key in (
        ("Good photos alone: AUC", "auc"),
        ("… caught", "caught"),
        ("… false alarms", "false_alarms"),
    ):
        add(title, alone, key)
    add("… the peak is on a caught fault", alone, "peak")
    add(f"With {_FAULTS} faults: AUC", taught, "auc")
    add("… AUC for an unseen kind", unseen, "auc")
    add(f"… caught with --catch abnormal={_CATCH}", taught, "caught")
    add("… false alarms", taught, "false_alarms")
    if not held_out:
        from benchmarks.fields.anomaly_peers import peer

        peers = [
            [stored("anomalib", partial(peer, normal=NORMAL[job.field]), job) for job in each]
            for each in jobs
        ]
        add("The peer: AUC", peers, "auc")
        level: list[list[Figures]] = [
            [
                {"alarms": theirs[f"at {math.floor(ours['caught'] or 0)}"]}
                for ours, theirs in zip(*pair, strict=True)
            ]
            for pair in zip(taught, peers, strict=True)
        ]
        add("… its false alarms where it catches as many", level, "alarms")
    return table


def _ours(job: Job, faults: int, unseen: bool = False) -> Figures:
    (labelled, others, test), normal = job.files(), NORMAL[job.field]
    broken = [file for file in sorted((*labelled, *others)) if file.parent.name != normal]
    if unseen:
        kind = sorted({file.parent.name for file in broken})[job.seed]
        broken = [file for file in broken if file.parent.name != kind]
        test = [file for file in test if file.parent.name in (normal, kind)]
    train = [file for file in labelled if file.parent.name == normal]
    train += [broken[row] for row in np.random.default_rng(job.seed).permutation(len(broken))[:faults]]
    options = FitOptions(normal=normal, catch={ABNORMAL: _CATCH} if faults else None)
    dataset = read_dataset(label_table(train, [], test), normal=normal)
    embedded, fitted, found = fit_dataset(dataset, options)
    assert found.test
    figures: Figures = {"auc": found.test.auc, **vars(found.test.catches[ABNORMAL])}
    if (masks := job.data / job.field / "masks").is_dir() and not faults:
        tested = np.flatnonzero(embedded.test_labels == dataset.classes.names.index(ABNORMAL))
        caught = found.rule.within(ABNORMAL)[answer(fitted.head, found.rule, fitted.data.features[tested])[1]]
        files = {file.stem: file for file in masks.rglob("*.*")}
        hits = [
            _is_hit(evidence_map(embedded, row), files[Path(str(dataset.images[row])).stem])
            for row in tested[caught].tolist()
        ]
        figures["peak"] = round(100 * float(np.mean(hits)), 2)
    return figures


def _is_hit(evidence: np.ndarray | None, mask: Path) -> bool:
    assert evidence is not None
    marked = Image.fromarray((np.asarray(Image.open(mask).convert("L")) > 127).astype(np.float32))
    touched = np.asarray(marked.resize(evidence.shape[::-1], Image.Resampling.BOX)) > 0
    return bool(binary_dilation(touched, np.ones((3, 3))).flat[evidence.argmax()])
