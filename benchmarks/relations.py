"""Each form of the warp as a classifier of frozen features: does it then obey the taxonomy?

The score of image x and node y is ⟨W, V(x, y)⟩, where W is a ridge regression that knows no relation.
"""

import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.main_job.measured import DRAWS, Measured
from benchmarks.main_job.photos import data_folder
from labelwarp import Taxonomy, embed
from labelwarp.readers.find import find_images
from labelwarp.taxonomy.metrics import violation_rates
from labelwarp.warp import WarpLayer
from labelwarp.warp.joint import full_warp, rank_one_warp

# Small, because the full warp solves a cone program for each image and node.
_FAMILIES, _SIBLINGS, _SHOTS, _TESTED, _VALIDATED = 3, 3, 2, 10, 5
_DELTAS = (50, 5, 0.1)
_RIDGES = 10.0 ** np.arange(-6, 1)  # as shares of a warp's mean squared length


class Problem(NamedTuple):
    taxonomy: Taxonomy
    h: Tensor  # (images, d)
    truth: np.ndarray  # (images,): indices of nodes
    labelled: slice
    tested: slice
    validated: slice

    @property
    def anchors(self) -> Tensor:
        return self.h[self.labelled]


def _outer(features: Tensor, class_matrix: Tensor) -> Tensor:
    """V(x, y) = r S_yᵀ, (images, nodes, d, nodes)."""
    return torch.einsum("xd,my->xydm", features, class_matrix.to(features))


def no_warp(problem: Problem, _: float) -> Tensor:
    return _outer(problem.h, torch.eye(len(problem.taxonomy.nodes)))


def layer(problem: Problem, delta: float) -> Tensor:
    warp = WarpLayer(problem.taxonomy, problem.h.shape[1], delta, steps=100).double()
    warp.set_anchors(problem.anchors)
    return _outer(warp(problem.h), warp.class_matrix())


def rank_one(problem: Problem, delta: float) -> Tensor:
    """S comes from the labelled images alone."""
    anchors = problem.anchors
    warp = WarpLayer(problem.taxonomy, problem.h.shape[1], delta, steps=100).double()
    warp.set_anchors(anchors)
    warp.set_class_matrix(rank_one_warp(anchors, anchors, problem.taxonomy, delta).class_matrix)
    return _outer(warp(problem.h), warp.class_matrix())


def full(problem: Problem, delta: float) -> Tensor:
    tree = problem.taxonomy
    warps = [full_warp(h, node, problem.anchors, tree, delta) for h in problem.h for node in tree.nodes]
    return torch.stack(warps).unflatten(0, (len(problem.h), -1))


_FORMS: dict[str, Callable[[Problem, float], Tensor]] = {
    "Layer at S = aI (equation 12)": layer,
    "Rank one (10–11)": rank_one,
    "Full (6–8)": full,
}


@torch.no_grad()
def joint_forms(data: Path) -> Measured:
    table = Measured(
        f"Frozen features of CIFAR-100, {_FAMILIES} groups of {_SIBLINGS} sibling classes, with {_SHOTS} "
        f"labelled and {_TESTED} test images a class. A ridge regression on the warps scores every node. "
        f"Its squared error on {_VALIDATED} more images a class picks each row's ridge, from "
        f"{_RIDGES[0]:.6f} to {_RIDGES[-1]:g} times a warp's mean squared length. "
        f"Per cent, mean ± SD over {len(DRAWS)} draws of classes and images. "
        "A time is that of all of a draw's warps, over its images.",
        [
            "Warp",
            "Accuracy",
            "Violated implications",
            "Violated exclusions",
            "Implications, fewest at any ridge",
            "Implications, most at any ridge",
            "ms an image",
        ],
    )
    taxonomy = Taxonomy.load("taxonomies/cifar100.yaml")
    problems = [draw_problem(data / "cifar100", taxonomy, seed) for seed in DRAWS]
    rows = [(f"{name}, δ = {delta:g}", form, delta) for name, form in _FORMS.items() for delta in _DELTAS]
    for title, form, delta in [("None", no_warp, 0), *rows]:
        table.add(title, *zip(*(measured(problem, form, delta) for problem in problems), strict=True))
    return table


def draw_problem(folder: Path, taxonomy: Taxonomy, seed: int) -> Problem:
    generator = np.random.default_rng(seed)
    families: dict[str, list[str]] = {}
    for leaf in taxonomy.leaves:
        families.setdefault(taxonomy.parents(leaf)[0], []).append(leaf)
    large = sorted(family for family, leaves in families.items() if len(leaves) >= _SIBLINGS)
    parents = {
        str(leaf): str(family)
        for family in generator.choice(large, _FAMILIES, replace=False)
        for leaf in generator.choice(families[family], _SIBLINGS, replace=False)
    }
    tree = Taxonomy(list(parents.items()))
    files: list[Path] = []
    for part, count in (("train", _SHOTS), ("test", _TESTED), ("train", _VALIDATED)):
        for leaf in parents:
            images = [file for file in find_images([data_folder(folder / part) / leaf]) if file not in files]
            files += [images[row] for row in generator.choice(len(images), count, replace=False)]
    features = torch.from_numpy(embed(files)).double()
    truth = np.array([tree.index(file.parent.name) for file in files])
    ends = _SHOTS * len(parents), (_SHOTS + _TESTED) * len(parents)
    parts = slice(ends[0]), slice(*ends), slice(ends[1], None)
    return Problem(tree, functional.layer_norm(features, features.shape[1:]), truth, *parts)


def measured(problem: Problem, form: Callable[[Problem, float], Tensor], delta: float) -> tuple[float, ...]:
    start = time.perf_counter()
    warps = form(problem, delta)
    milliseconds = 1000 * (time.perf_counter() - start) / len(warps)
    return *scored(problem, warps), milliseconds


def scored(problem: Problem, warps: Tensor) -> tuple[float, ...]:
    """On the test images, at the ridge that validation picks: the accuracy and the two violation rates.

    Then the fewest and the most violated implications at any ridge.
    """
    tree, leaves = problem.taxonomy, np.unique(problem.truth)
    applies = np.array(
        [[other in (node, *tree.ancestors(node)) for other in tree.nodes] for node in tree.nodes]
    )
    targets = 2.0 * applies[problem.truth] - 1
    scores = ridge_scores(warps, problem.labelled, targets[problem.labelled])
    chosen = np.square(scores - targets)[:, problem.validated].mean(axis=(1, 2)).argmin()
    tested = scores[:, problem.tested]
    right = leaves[tested[chosen][:, leaves].argmax(axis=1)] == problem.truth[problem.tested]
    rates = [violation_rates(tree, each) for each in tested]
    implications = [rate["implications"] for rate in rates]
    at_chosen = 100 * float(right.mean()), implications[chosen], rates[chosen]["exclusions"]
    return *at_chosen, min(implications), max(implications)


def ridge_scores(warps: Tensor, labelled: slice, targets: np.ndarray) -> np.ndarray:
    """warps (images, nodes, d, nodes), targets (labelled, nodes) -> (ridges, images, nodes)."""
    rows = warps.flatten(2)
    kernel = (rows @ rows[labelled].flatten(0, 1).T).numpy()
    gram = kernel[labelled].reshape(targets.size, -1)
    unit = gram.diagonal().mean() * np.eye(len(gram))
    return np.stack([kernel @ np.linalg.solve(gram + ridge * unit, targets.ravel()) for ridge in _RIDGES])
