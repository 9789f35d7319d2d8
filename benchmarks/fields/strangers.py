"""Classes that have no label: telling their photos from the known ones, discovering them, and counting."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.fields import arms
from benchmarks.fields.jobs import FIELDS, WITH_GROCERY, Figures, Job, stored
from benchmarks.fields.tables import RELEASE, column_of, titles_of
from benchmarks.main_job.measured import DRAWS, Measured
from labelwarp.advice.adviser import Adviser
from labelwarp.fit_options import FitOptions
from labelwarp.readers.dataset import read_dataset
from labelwarp.steps.details import with_details
from labelwarp.steps.embedding import Embedded, embed_dataset
from labelwarp.steps.preparing import completed, prepare
from labelwarp.validation.assessment import answer, decision_rule
from labelwarp.validation.counting import estimate_shares
from labelwarp.validation.evaluation import evaluate
from labelwarp.validation.selection import fit_head
from labelwarp.validation.shares import confusion_of

_HIDING = ("aerial", "plankton", "waste", "coffee_leaves")
_SAMPLES, _SAMPLE_SIZE = 10, 300


def unknown_classes(data: Path, held_out: bool = False) -> Measured:
    table = Measured(
        "Per cent, over 5 draws of labels and of hidden classes, with 4 labels a class and the pool. "
        '"Without spares" is the same fit with every photo of the pool taken for one of the classes.',
        ["", *titles_of(WITH_GROCERY), "Mean"],
    )

    def add(
        title: str, arm: str, run: Callable[[Job], Figures], key: str, job: Job, among: Sequence[str]
    ) -> None:
        runs = [[stored(arm, run, job._replace(field=field, seed=seed)) for seed in DRAWS] for field in among]
        means = dict(zip(among, column_of(runs, key).mean(axis=1), strict=True))
        table.add(
            title,
            *([means[field]] if field in means else "" for field in WITH_GROCERY),
            [np.mean([*means.values()])],
        )

    job = Job(data, "", 4, held_out=held_out)
    some, only = job._replace(hidden="some"), job._replace(shots=1, hidden="all")
    for title, key in (("AUC of known against unknown", "auc"), ("Unknown photos that get a class", "named")):
        add(f"A third hidden. {title}", "spares", _with_spares, key, some, _HIDING)
        if not held_out:
            add("… in release 0.2.0", RELEASE, arms.release, key, some, _HIDING)
    add(
        "Known photos that were named without spares, and are not",
        "spares",
        _with_spares,
        "lost",
        some,
        _HIDING,
    )
    add("Hidden classes that lead a first group of discover", "discover", _discovered, "found", some, _HIDING)
    add("None hidden. Points of accuracy lost to spares", "spares", _with_spares, "cost", job, WITH_GROCERY)
    add("Further photos that are unknown", "spares", _with_spares, "further", job, WITH_GROCERY)
    for title, key in (("Points lost to it", "pool_cost"), ("… without spares", "closed_pool_cost")):
        add(
            "A pool of only hidden classes, 1 label. " * (key == "pool_cost") + title,
            "spares",
            _with_spares,
            key,
            only,
            _HIDING,
        )
    return table


def counts(data: Path, held_out: bool = False) -> Measured:
    table = Measured(
        f"Per cent, by labels a class, over 5 draws of labels. Each counts {_SAMPLES} samples of "
        f"{_SAMPLE_SIZE} test photos, whose shares are drawn evenly from all that are possible. The error is "
        "the mean over classes, and plain counting takes each photo's likeliest class.",
        ["", *titles_of(FIELDS), "Mean"],
    )
    rows = {
        "ranges that hold": "held",
        "median width": "width",
        "error": "error",
        "error of plain counting": "plain",
    }
    for shots in (4, 16):
        jobs = [[Job(data, field, shots, seed, held_out=held_out) for seed in DRAWS] for field in FIELDS]
        runs = [[stored("count", _counted, job) for job in each] for each in jobs]
        for title, key in rows.items():
            means = column_of(runs, key).mean(axis=1)
            table.add(f"{shots}: {title}", *([mean] for mean in means), [means.mean()])
    return table


def _embedded(job: Job) -> Embedded:
    return embed_dataset(read_dataset(job.table()), FitOptions())


def _answers(embedded: Embedded) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
    """The balanced accuracy; and each test photo's familiarity, whether it is named, and whether unknown."""
    fitted = completed(fit_head(embedded.data), embedded)
    rule, features = decision_rule(fitted), embedded.data.features[embedded.tested]
    likeliest, decisions = answer(fitted.head, rule, features)
    accuracy = evaluate(rule, likeliest, decisions, embedded.test_labels[embedded.tested]).balanced_accuracy
    is_unknown = decisions == len(rule.answers) - 1
    return accuracy or 0, fitted.head.in_distribution(features), decisions < len(rule.classes), is_unknown


def _with_spares(job: Job) -> Figures:
    embedded = _embedded(job)
    accuracy, familiarity, named, unknown = _answers(prepare(embedded, FitOptions()))
    closed, _, was_named, was_unknown = _answers(with_details(embedded, 0))
    known = embedded.test_labels[embedded.tested] >= 0
    found = {"cost": closed - accuracy, "further": 100 * (unknown.mean() - was_unknown.mean())}
    if job.hidden == "some":
        found["auc"], found["named"] = 100 * roc_auc_score(known, familiarity), 100 * named[~known].mean()
        found["lost"] = 100 * (~named)[known & was_named].mean()
    if job.hidden == "all":
        alone = _answers(with_details(replace(embedded, data=embedded.data.ignoring(embedded.data.pool)), 0))[
            0
        ]
        found |= {"pool_cost": alone - accuracy, "closed_pool_cost": alone - closed}
    return {key: round(float(value), 2) for key, value in found.items()}


def _discovered(job: Job) -> Figures:
    hidden = job.hidden_classes
    groups = Adviser(_embedded(job)).discoveries[: 2 * len(hidden)]
    leading = {
        Counter(Path(str(image)).parent.name for image in each.images).most_common(1)[0][0] for each in groups
    }
    return {"found": round(100 * len(leading.intersection(hidden)) / len(hidden), 2)}


def _counted(job: Job) -> Figures:
    embedded, generator = prepare(_embedded(job), FitOptions()), np.random.default_rng(job.seed)
    fitted = completed(fit_head(embedded.data), embedded)
    rule, features, truth = (
        decision_rule(fitted),
        embedded.data.features[embedded.tested],
        embedded.test_labels[embedded.tested],
    )
    probabilities, unlike = (
        fitted.head.probabilities(features),
        rule.is_unlike(fitted.head.in_distribution(features)),
    )
    sizes, confusion, found = np.bincount(truth), confusion_of(fitted, rule), []
    for _ in range(_SAMPLES):
        rows = generator.choice(
            len(truth), _SAMPLE_SIZE, p=(generator.dirichlet(np.ones(len(sizes))) / sizes)[truth]
        )
        true, plain = (
            100 * np.bincount(each[rows], minlength=len(sizes)) / _SAMPLE_SIZE
            for each in (truth, probabilities.argmax(axis=1))
        )
        sums = np.stack([~unlike[rows], unlike[rows]]) @ probabilities[rows]
        share, low, high = np.array(estimate_shares(sums, confusion[0] if confusion else None)[:-1], float).T
        held = 100 * np.mean((low <= true.round(2)) & (true.round(2) <= high))
        found.append([held, np.median(high - low), np.abs(share - true).mean(), np.abs(plain - true).mean()])
    return dict(
        zip(("held", "width", "error", "plain"), np.mean(found, axis=0).round(2).tolist(), strict=True)
    )
