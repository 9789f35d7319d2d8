"""The SVM head beside qpth, the general solver that MetaOptNet uses for the same problem.

qpth asks for NumPy 1 but runs with NumPy 2, so install it with `pip install --no-deps qpth`.
"""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import NamedTuple

import cvxpy as cp
import numpy as np
import torch
from torch import Tensor

from benchmarks.features import real_features
from benchmarks.harness import Comparison, Row, compare
from labelwarp.research.fewshot.heads import (
    COST,
    HEADS,
    STABILISER,
    EpisodeHead,
    dual_logits,
    one_hot_labels,
    regularised_gram,
)

DIM = 256
TARGET = 5.0
CHECKED_EPISODES = 4


class Workload(NamedTuple):
    episodes: int
    ways: int
    shots: int
    queries: int
    training: bool
    repeats: int

    def __str__(self) -> str:
        passes = "forward and backward" if self.training else "forward"
        return f"SVM head, {self.ways}-way {self.shots}-shot, {self.episodes} at once, {passes}"


WORKLOADS = (
    Workload(episodes=8, ways=5, shots=5, queries=30, training=True, repeats=7),
    Workload(episodes=1, ways=20, shots=3, queries=60, training=True, repeats=3),
    Workload(episodes=40, ways=5, shots=5, queries=75, training=False, repeats=3),
    Workload(episodes=500, ways=5, shots=1, queries=75, training=False, repeats=3),
)


def qpth_head(support: Tensor, query: Tensor, iterations: int) -> Tensor:
    """The dual as one dense quadratic programme in the rows of A, laid end to end."""
    from qpth.qp import QPFunction

    labels = one_hot_labels(support)
    rows, ways = labels.shape
    identity = partial(torch.eye, dtype=support.dtype, device=support.device)
    quadratic = torch.kron(regularised_gram(support, STABILISER), identity(ways)[None])
    row_sums = identity(rows).repeat_interleave(ways, dim=1)
    solve = QPFunction(verbose=-1, maxIter=iterations, check_Q_spd=False)
    bounds = COST * labels.flatten()
    dual = solve(
        quadratic, -labels.flatten(), identity(rows * ways), bounds, row_sums, labels.new_zeros(rows)
    )
    return dual_logits(dual.view(-1, rows, ways), support, query)


def exact_logits(support: Tensor, query: Tensor) -> Tensor:
    """By Clarabel, in float64."""
    support, query = support.detach().cpu().double(), query.detach().cpu().double()
    labels = one_hot_labels(support).numpy()
    duals = []
    for root in torch.linalg.cholesky(regularised_gram(support, STABILISER)).mT.numpy():
        dual = cp.Variable(labels.shape)
        objective = cp.sum_squares(root @ dual) / 2 - cp.sum(cp.multiply(labels, dual))
        problem = cp.Problem(cp.Minimize(objective), [dual <= COST * labels, cp.sum(dual, axis=1) == 0])
        problem.solve(cp.CLARABEL, tol_gap_abs=1e-12, tol_gap_rel=1e-12, tol_feas=1e-12)
        duals.append(np.asarray(dual.value))
    return dual_logits(torch.from_numpy(np.stack(duals)), support, query)


def draw(features: Tensor, workload: Workload) -> tuple[Tensor, Tensor]:
    """Rows at random: classes that overlap completely keep many bounds active, which is the hard case."""
    count = workload.ways * workload.shots
    shuffled = torch.rand(workload.episodes, len(features), generator=torch.Generator().manual_seed(0))
    rows = features[shuffled.argsort(dim=1)[:, : count + workload.queries].to(features.device)]
    support = rows[:, :count].unflatten(1, (workload.ways, workload.shots))
    return support.clone().requires_grad_(workload.training), rows[:, count:].clone()


def one_call(head: EpisodeHead, support: Tensor, query: Tensor) -> Tensor:
    logits = head(support, query)
    if support.requires_grad:
        torch.autograd.grad(logits.logsumexp(dim=-1).sum(), support)
    return logits.detach()


def measure(workload: Workload, features: Tensor) -> Comparison:
    support, query = draw(features, workload)
    heads: dict[str, EpisodeHead] = {"labelwarp": HEADS["svm"]}
    if find_spec("qpth"):
        heads["qpth, 15 steps"] = partial(qpth_head, iterations=15)
        if not workload.training:
            heads["qpth, 3 steps (MetaOptNet's test setting)"] = partial(qpth_head, iterations=3)
    calls: dict[str, Callable[[], Tensor]] = {
        name: partial(one_call, head, support, query) for name, head in heads.items()
    }
    timings = compare(calls, device=features.device, repeats=workload.repeats, warmup=1)

    exact = exact_logits(support[:CHECKED_EPISODES], query[:CHECKED_EPISODES])
    rows = []
    for name, call in calls.items():
        error = (call()[:CHECKED_EPISODES].cpu() - exact).norm() / exact.norm()
        rows.append(Row(name, timings[name], float(error)))
    if len(rows) == 1:
        return Comparison(str(workload), rows, target="not compared: run `pip install --no-deps qpth`")
    ratio = rows[1].timing.median_ms / rows[0].timing.median_ms
    target = f"at least {TARGET:g} times as fast as qpth with 15 steps"
    return Comparison(str(workload), rows, ratio, target, met=ratio >= TARGET)


def run(device: torch.device) -> list[Comparison]:
    features, _ = real_features(DIM, device)
    return [measure(workload, features) for workload in WORKLOADS]
