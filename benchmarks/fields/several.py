"""`fit --multi-label` on tagged aerial images, and on pairs of Grocery photos side by side."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from benchmarks.fields.jobs import Figures, Job, stored
from benchmarks.fields.tables import column_of
from benchmarks.main_job.measured import DRAWS, Measured
from benchmarks.main_job.peers import INVERSE_PENALTIES
from benchmarks.main_job.photos import data_folder
from labelwarp import Taxonomy
from labelwarp.fit_options import FitOptions
from labelwarp.heads.multi_label import MultiLabelHead
from labelwarp.readers.dataset import read_dataset
from labelwarp.readers.find import find_images
from labelwarp.readers.options import ReadOptions
from labelwarp.steps.embedding import Embedded, embed_dataset
from labelwarp.steps.preparing import prepare
from labelwarp.taxonomy.label_relations import LabelRelations
from labelwarp.validation.assessment import assess
from labelwarp.validation.selection import fit_head

_SIZES, _MANY_DRAWS, _WIDEST, _FRAMES = (20, 50, 150), range(20), 20, {"train": 400, "test": 250}
_JOBS = {"aerial_tags": "Aerial", "grocery_pairs": "Pairs"}


class Tagged(NamedTuple):
    images: list[Any]
    labels: list[list[str]]
    training: int  # the first so many
    taxonomy: Taxonomy


def several_labels(data: Path) -> Measured:
    table = Measured(
        "Mean average precision on test images, by labelled images, over 5 draws. It is over the 17 aerial "
        "tags, and over the products and groups of the pairs. The other training images are the pool, and "
        "their tags choose the regression's penalty. Violations are per cent of the test images.",
        ["", *(f"{title}, {size}" for title in _JOBS.values() for size in _SIZES)],
    )
    jobs = [[Job(data, field, size, seed) for seed in DRAWS] for field in _JOBS for size in _SIZES]
    for title, arm, run, key in (
        ("Zero-shot SigLIP", "peers", _peers, "names"),
        ("Logistic regression", "peers", _peers, "regression"),
        ("fit, without the pool", "alone", lambda job: _plain(job._replace(pool=False), None), "precision"),
        ("fit", "plain", lambda job: _plain(job, None), "precision"),
        ("… with the taxonomy", "related", _related, "precision"),
        ("… the same head, relations not enforced", "related", _related, "free"),
        ("… the hinged warp in their place", "related", _related, "hinged"),
        ("… with a shuffled taxonomy", "shuffled", lambda job: _plain(job, _shuffled(job)), "precision"),
        ("Violations", "related", _related, "violations"),
        ("… not enforced", "related", _related, "free_violations"),
        ("… with the hinged warp", "related", _related, "hinged_violations"),
    ):
        table.add(
            title,
            *column_of([[stored(f"labels, {arm}", run, job) for job in each] for each in jobs], key).tolist(),
        )
    runs = [
        [
            stored("labels, plain", lambda job: _plain(job, None), jobs[2][0]._replace(seed=seed))
            for seed in _MANY_DRAWS
        ]
    ]
    low, high, found = (column_of(runs, key) for key in ("low", "high", "precision"))
    held = np.sum((low <= found) & (found <= high) & (high - low <= _WIDEST))
    table.add(
        f"Ranges of at most {_WIDEST} points that held", "", "", f"{held} of {len(_MANY_DRAWS)}", "", "", ""
    )
    return table


def _plain(job: Job, taxonomy: Taxonomy | None) -> Figures:
    embedded = prepare(_embedded(job, taxonomy), FitOptions())
    fitted = fit_head(embedded.data)
    low, high = assess(fitted).estimate or (None, None)
    return {
        "precision": _score(job, embedded, fitted.head.probabilities(_tested(job, embedded))),
        "low": low,
        "high": high,
    }


def _related(job: Job) -> Figures:
    embedded = prepare(_embedded(job, _tagged(job.data, job.field).taxonomy), FitOptions())
    fitted, figures = fit_head(embedded.data), Figures()
    rule, features = assess(fitted).rule, _tested(job, embedded)
    relations, same = LabelRelations.of(fitted.classes), np.eye(len(fitted.classes), dtype=bool)
    none = LabelRelations(same, np.zeros_like(same))
    for name, head in (("", fitted.head), ("free", fitted.head), ("hinged", fitted.with_warp("hinged"))):
        assert isinstance(head, MultiLabelHead)
        changed: dict[str, Any] = {"relations": none} if name else {}
        found = replace(head, **changed).probabilities(features)
        figures[name or "precision"] = _score(job, embedded, found)
        broken = relations.violations(found, replace(rule, **changed).decide(found))
        figures[f"{name}_violations".lstrip("_")] = round(100 * float(broken.mean()), 2)
    return figures


def _peers(job: Job) -> Figures:
    embedded, tagged = _embedded(job, None), _tagged(job.data, job.field)
    data, truth = embedded.data, _truth(tagged.labels, embedded.data.classes.names)
    features, labelled = data.features - data.features[: tagged.training].mean(axis=0), data.labelled
    pool = ~labelled & (np.arange(len(truth)) < tagged.training)

    def regression(inverse_penalty: float) -> np.ndarray:
        model = LogisticRegression(C=inverse_penalty, class_weight="balanced", max_iter=1000)
        return np.column_stack(
            [
                model.fit(features[labelled], each).decision_function(features)
                if np.ptp(each)
                else np.zeros(len(features))
                for each in truth[labelled].T
            ]
        )

    best = max(
        map(regression, INVERSE_PENALTIES), key=lambda scores: _mean_precision(truth[pool], scores[pool])
    )
    scores = {"names": features @ data.texts["name"].T, "regression": best}
    return {name: _score(job, embedded, each[tagged.training :]) for name, each in scores.items()}


def _embedded(job: Job, taxonomy: Taxonomy | None) -> Embedded:
    """Without a pool, the other training images lie in the test part, unlabelled."""
    tagged = _tagged(job.data, job.field)
    rows = np.arange(len(tagged.images))
    drawn = np.isin(rows, np.random.default_rng(job.seed).permutation(tagged.training)[: job.shots])
    shown = drawn | (rows >= tagged.training)
    dataset = read_dataset(
        tagged.images,
        [labels if is_shown else None for labels, is_shown in zip(tagged.labels, shown, strict=True)],
        classes=sorted({name for labels in tagged.labels for name in labels}),
        taxonomy=taxonomy,
        options=ReadOptions(multi_label=True),
    )
    unused = (rows >= tagged.training) | (~drawn & (not job.pool))
    return embed_dataset(replace(dataset, parts=["test" if each else None for each in unused]), FitOptions())


def _tested(job: Job, embedded: Embedded) -> np.ndarray:
    return embedded.data.features[_tagged(job.data, job.field).training :]


def _score(job: Job, embedded: Embedded, scores: np.ndarray) -> float:
    tagged = _tagged(job.data, job.field)
    return _mean_precision(_truth(tagged.labels[tagged.training :], embedded.data.classes.names), scores)


def _truth(labels: Sequence[Sequence[str]], names: Sequence[str]) -> np.ndarray:
    return np.array([[name in each for name in names] for each in labels], int)


def _mean_precision(truth: np.ndarray, scores: np.ndarray) -> float:
    shown = truth.any(axis=0)
    return round(100 * float(average_precision_score(truth[:, shown], scores[:, shown])), 2)


def _shuffled(job: Job) -> Taxonomy:
    taxonomy = _tagged(job.data, job.field).taxonomy
    return taxonomy.shuffled(taxonomy.leaves, job.seed)


@cache
def _tagged(data: Path, field: str) -> Tagged:
    if field == "grocery_pairs":
        return _pairs(data / "grocery")
    table = pd.read_csv(data / "aerial_tags.csv").sort_values("split", ascending=False, kind="stable")
    files = [data_folder(data / "aerial") / path for path in table.path]
    taxonomy = Taxonomy.load("taxonomies/aerial_tags.yaml")
    return Tagged(files, table.labels.str.split(";").tolist(), int(np.sum(table.split == "train")), taxonomy)


def _pairs(folder: Path) -> Tagged:
    """Fruit or a vegetable on the left, and a package on the right. So siblings exclude each other."""
    generator, images, labels, paths = np.random.default_rng(0), [], [], set()
    places: dict[str, tuple[str, ...]] = {}
    for part, count in _FRAMES.items():
        files = find_images([data_folder(folder / part)])
        sides = [[file for file in files if ("Packages" in file.parts) == flag] for flag in (False, True)]
        for _ in range(count):
            pair = [side[generator.integers(len(side))] for side in sides]
            images.append(
                np.hstack([np.asarray(Image.open(file).convert("RGB").resize((224, 224))) for file in pair])
            )
            found = [file.parent.relative_to(folder / part).parts[side:] for side, file in enumerate(pair)]
            trails = [places.setdefault(each[-1], each) for each in found]  # one mushroom has two folders
            labels.append([name for trail in trails for name in trail])
            paths |= {(side, *trail) for side, trail in enumerate(trails)}
    nodes = {path[:end] for path in paths for end in range(2, len(path) + 1)}
    taxonomy = Taxonomy(
        sorted((str(node[-1]), str(node[-2])) for node in nodes if len(node) > 2),
        exclusions=[(str(a[-1]), str(b[-1])) for a, b in combinations(sorted(nodes), 2) if a[:-1] == b[:-1]],
        siblings_exclude=False,
    )
    return Tagged(images, labels, _FRAMES["train"], taxonomy)
