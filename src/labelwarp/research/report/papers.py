"""The accuracies that the two papers publish, and which of them a result can be set beside."""

from labelwarp.research.report.run import Published, Run
from labelwarp.research.report.text import Section, Table, score_title

# Ma and Zhang, table 1: (1-shot, 5-shot) without and with the warp.
_FEW_SHOT = {
    ("mini_imagenet", "proto"): ((53.38, 70.43), (54.19, 70.96)),
    ("mini_imagenet", "svm"): ((52.75, 68.65), (54.03, 69.42)),
    ("mini_imagenet", "ridge"): ((52.12, 68.42), (53.44, 69.02)),
    ("cifar_fs", "proto"): ((56.27, 72.60), (56.92, 73.34)),
    ("cifar_fs", "svm"): ((56.65, 73.14), (58.02, 74.89)),
    ("cifar_fs", "ridge"): ((56.50, 72.76), (57.49, 73.49)),
    ("fc100", "proto"): ((35.42, 48.65), (35.90, 49.12)),
    ("fc100", "svm"): ((34.88, 48.22), (35.68, 48.98)),
    ("fc100", "ridge"): ((34.76, 47.78), (35.22, 48.25)),
}
_HEADS = {"proto": "ProtoNet", "svm": "MetaSVM", "ridge": "R2D2"}

# Ma and Zhang, tables 2 and 3: without and with the warp, at 5, 10, 15 and 25% of 40,000 labels.
_LABELS = (2000, 4000, 6000, 10000)
_SEMI_SUPERVISED = {
    ("cifar100", "supervised"): ((29.02, 45.16, 48.67, 58.62), (33.19, 46.51, 51.02, 59.53)),
    ("cifar100", "m2"): ((36.04, 49.40, 52.96, 61.14), (38.15, 51.80, 54.84, 62.25)),
    ("cifar100", "shot_vae"): ((47.91, 58.20, 60.02, 68.17), (49.75, 60.17, 61.52, 69.03)),
    ("mini_imagenet", "supervised"): ((28.71, 40.65, 48.76, 56.62), (31.54, 42.01, 50.33, 57.43)),
    ("mini_imagenet", "m2"): ((36.52, 47.27, 55.22, 58.76), (39.87, 50.03, 57.12, 60.05)),
    ("mini_imagenet", "shot_vae"): ((42.61, 56.28, 60.81, 63.02), (45.24, 57.61, 62.19, 63.89)),
}
_LEARNERS = {"supervised": ("SL", "SSL+W"), "m2": ("M2", "M2+W"), "shot_vae": ("SHOT-VAE", "SHOT-VAE+W")}

# Chen and Yin, tables 1 to 3, by the number of labels in all.
_PLAIN, _SEMANTIC, _ORACLE = "baseline", "semantic loss", "batchwise constraint (oracle)"
_DATASETWISE, _NOISY, _NO_DECODER = (
    "datasetwise constraint",
    "noisy datasetwise constraint",
    "MLP with constraint",
)
_PAPERS_NOISE = 0.3
_CONSTRAINED = {
    "mnist": {
        _PLAIN: {30: 53.52, 50: 64.07, 100: 73.24},
        _SEMANTIC: {30: 75.36, 50: 82.53, 100: 96.03},
        _NO_DECODER: {30: 78.39, 50: 92.97, 100: 96.82},
        _NOISY: {30: 82.12, 50: 96.05, 100: 96.32},
        _DATASETWISE: {30: 84.93, 50: 97.65, 100: 97.32},
        _ORACLE: {30: 95.87, 50: 97.67, 100: 98.67},
    },
    "fashion_mnist": {
        _PLAIN: {30: 49.72, 50: 55.72, 100: 68.64},
        _SEMANTIC: {30: 70.24, 50: 75.41, 100: 83.25},
        _ORACLE: {30: 81.15, 50: 85.15, 100: 88.15},
    },
    "cifar10": {
        _PLAIN: {2000: 59.72, 4000: 76.64},
        _SEMANTIC: {2000: 71.24, 4000: 79.41},
        _ORACLE: {2000: 75.15, 4000: 86.15},
    },
}


def of_episodes(run: Run) -> Published | None:
    head = run.settings["head"]["name"]
    found = _FEW_SHOT.get((run.settings["dataset"], head))
    if found is None or run.protocol["ways"] != 5 or run.part != "test":
        return None
    plain, warped = (dict(zip(("1shot", "5shot"), pair, strict=True)) for pair in found)
    method = _HEADS[head]
    rows = {"pretrained": (method, plain), "baseline": (method, plain), "+W": (f"{method}+W", warped)}
    return Published("Ma and Zhang, table 1: Conv4 without outside pretraining, 60 + 20 epochs", rows)


def of_held_out(run: Run) -> Published | None:
    if (
        run.protocol["images"]["coarse"]
        or (run.settings["labels"]["imbalance"] or 1) > 1
        or run.part != "test"
    ):
        return None
    setting = run.settings["dataset"], run.settings["learner"]["name"], run.protocol["images"]["labelled"]
    return _semi_supervised(run, *setting) or _constrained(run, *setting)


def _semi_supervised(run: Run, dataset: str, learner: str, labels: int) -> Published | None:
    found = _SEMI_SUPERVISED.get((dataset, learner))
    if found is None or labels not in _LABELS or run.settings["labels"]["unlabelled_images"] is not None:
        return None
    rows = {
        arm: (method, {"top1": accuracies[_LABELS.index(labels)]})
        for arm, method, accuracies in zip(("baseline", "+W"), _LEARNERS[learner], found, strict=True)
        if arm in run.arms and not (arm == "+W" and run.keeps_s_from_decoder())
    }
    return Published("Ma and Zhang, appendix A: WRN-28-2, 700 epochs, the mean of five runs", rows)


def _constrained(run: Run, dataset: str, learner: str, labels: int) -> Published | None:
    table = _CONSTRAINED.get(dataset, {})
    methods = {
        "supervised": {"baseline": _PLAIN, "+Q": _constraint_name(run)},
        "semantic": {"baseline": _SEMANTIC},
    }.get(learner, {})
    rows = {
        arm: (method, {"top1": table[method][labels]})
        for arm, method in methods.items()
        if labels in table.get(method, {})
    }
    source = "Chen and Yin, tables 1 to 3: the mean of five runs of unstated length"
    return Published(source, rows) if rows else None


def _constraint_name(run: Run) -> str:
    """The paper's name for this +Q, or nothing if it has no such row."""
    settings = run.settings["constraint"]
    if run.tuned != "+Q" or not settings["weight"] or settings["frequencies"] not in ("known", "uniform"):
        return ""
    if settings["target"] == "batch_oracle":
        return _ORACLE if settings["reconstruction_weight"] else ""
    names = {(0, True): _DATASETWISE, (_PAPERS_NOISE, True): _NOISY, (0, False): _NO_DECODER}
    return names.get((settings["noise"], bool(settings["reconstruction_weight"])), "")


def beside_the_paper(run: Run, published: Published) -> Section:
    rows = []
    for arm, (method, theirs) in published.rows.items():
        ours = run.arms[arm]["accuracy"] if arm in run.arms else {}
        for key in (key for key in theirs if key in ours):
            title = run.title(arm) + (f", {score_title(key)}" if len(theirs) > 1 else "")
            rows.append([title, f"{ours[key]:.2f}", f"{theirs[key]:.2f}", method])
    note = (
        f"The paper's accuracies are quoted, not rerun ({published.source}). Training budgets differ, and "
        "networks and images may too, so compare the differences between arms rather than the accuracies."
    )
    return Section("Beside the paper", [note, Table(["Arm", "Ours", "Paper", "Its name there"], rows)])
