"""The warping layer against its own matrix products, against autograd, and against a conic solver."""

from collections.abc import Callable
from importlib.util import find_spec

import torch
from torch import Tensor

from benchmarks import layer_references as references
from benchmarks.features import real_features
from benchmarks.harness import Comparison, Row, compare
from benchmarks.layer_references import ANCHORS, NODES, ROWS, TOLERANCE, training_call, worst_error
from labelwarp.warp import WarpLayer

SPEEDUP_OVER_AUTOGRAD = {256: 2, 1600: 10}
EAGER_WIDTHS = 320, 1536


def run(device: torch.device) -> list[Comparison]:
    comparisons = []
    for dim in SPEEDUP_OVER_AUTOGRAD:
        rows, anchors = real_features(dim, device)
        case = Case(references.layer_on(anchors[:ANCHORS], references.tree(NODES)), rows[:ROWS])
        comparisons += [case.forward(), case.forward_and_backward()]
        if find_spec("cvxpy"):
            comparisons.append(case.per_row())
    return comparisons + [eager_training(rows[:ROWS, :dim], anchors[:ANCHORS, :dim]) for dim in EAGER_WIDTHS]


def eager_training(rows: Tensor, anchors: Tensor) -> Comparison:
    """Ten steps each way. The implicit gradient has as many products as the solve."""
    layer, h = references.layer_on(anchors.contiguous(), references.tree(NODES)), rows.contiguous()
    one_way = references.bare_products(layer, h, folded=True)
    calls = {"eager": training_call(layer, layer, h), "bare products": lambda: (one_way(), one_way())}
    timings = compare(calls, device=h.device, repeats=25)
    ratio = timings["eager"].median_ms / timings["bare products"].median_ms
    return Comparison(
        f"Layer forward and backward, d = {layer.dim}, {layer.steps} steps",
        [Row(name, timing) for name, timing in timings.items()],
        ratio,
        "eager ≤ 1.4× its bare products",
        ratio <= 1.4,
    )


class Case:
    """One layer and one batch, at the fewest steps that hold the tolerance."""

    def __init__(self, layer: WarpLayer, h: Tensor) -> None:
        layer.steps = layer.choose_steps(h, TOLERANCE)
        self.layer, self.h = layer, h.clone().requires_grad_()
        self.exact_layer = references.converged(layer)
        self.exact = self.exact_layer(h).detach()
        self.compiled = torch.compile(layer, fullgraph=True, dynamic=False)
        self.setting = f"d = {layer.dim}, {layer.steps} steps"

    def forward(self) -> Comparison:
        layer, h, rows = self.layer, self.h, self.h.detach()
        frozen, anchors = layer.frozen(), layer.anchors
        outputs = {
            "compiled": lambda: self.compiled(h),
            "eager": lambda: layer(h),
            "frozen": lambda: frozen(rows),
        }
        others = {"bare products": references.bare_products(layer, h, folded=False)}
        if layer.dim > ANCHORS:
            others["bare products, S folded in"] = references.bare_products(layer, h, folded=True)
        others["set_anchors"] = lambda: layer.set_anchors(anchors)
        notes = {"frozen": "eager, S folded in", "set_anchors": "once for each change of the anchors"}
        timings = compare(outputs | others, device=h.device, repeats=25)
        errors = {name: worst_error(call(), self.exact) for name, call in outputs.items()}
        ratio = timings["compiled"].median_ms / timings["bare products"].median_ms
        return Comparison(
            f"Layer forward, {self.setting}",
            [Row(name, timing, errors.get(name), notes.get(name, "")) for name, timing in timings.items()],
            ratio,
            "compiled ≤ 1.25× its bare products",
            ratio <= 1.25 and errors["compiled"] <= TOLERANCE,
        )

    def forward_and_backward(self) -> Comparison:
        autograd = "autograd through ten unrolled steps"
        forwards: dict[str, Callable[[Tensor], Tensor]] = {
            "compiled": self.compiled,
            "eager": self.layer,
            autograd: references.unrolled(self.layer),
        }
        calls = {name: training_call(forward, self.layer, self.h) for name, forward in forwards.items()}
        timings = compare(calls, device=self.h.device, repeats=9)
        exact_gradient = training_call(self.exact_layer, self.exact_layer, self.h.double())()
        rows = []
        for name, timing in timings.items():
            gradient_error = (calls[name]() - exact_gradient).norm() / exact_gradient.norm()
            error = worst_error(forwards[name](self.h), self.exact)
            rows.append(Row(name, timing, error, f"gradient error {gradient_error:.0e}"))
        ratio = timings[autograd].median_ms / timings["compiled"].median_ms
        target = SPEEDUP_OVER_AUTOGRAD[self.layer.dim]
        title = f"Layer forward and backward, {self.setting}"
        return Comparison(title, rows, ratio, f"compiled ≥ {target}× faster than autograd", ratio >= target)

    def per_row(self) -> Comparison:
        clarabel = references.Clarabel(self.layer, self.h.detach())
        calls: dict[str, Callable[[], object]] = {
            "layer": lambda: self.compiled(self.h),
            "clarabel": clarabel,
        }
        timings = compare(calls, device=self.h.device, repeats=2, warmup=1)
        solutions = clarabel.solutions()
        cap = f"stopped at {references.CLARABEL_CAP_S:g} s" if clarabel.capped else ""
        rows = [
            Row(f"compiled, {ROWS} rows", timings["layer"], worst_error(self.compiled(self.h), self.exact)),
            Row(
                "cvxpy with Clarabel, one row",
                timings["clarabel"],
                worst_error(solutions, self.exact[: len(solutions)].cpu()),
                cap,
            ),
        ]
        ratio = timings["clarabel"].median_ms / (timings["layer"].median_ms / ROWS)
        return Comparison(f"Layer per row, {self.setting}", rows, ratio, "≥ 1,000× faster", ratio >= 1000)
