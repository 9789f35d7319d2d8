"""The warping layer: equation 12 of Ma and Zhang (2022) as a module."""

import math
from collections.abc import Callable
from itertools import islice
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal, Self

import torch
from torch import Tensor, nn

from labelwarp.errors import LabelwarpError, choose
from labelwarp.warp import accuracy
from labelwarp.warp.class_matrix import hinge_weights
from labelwarp.warp.compact import CompactClasses
from labelwarp.warp.dense import DenseClasses
from labelwarp.warp.gradient import ImplicitSolve
from labelwarp.warp.solver import FrozenWarp, constrain, unit_rows, without_autocast
from labelwarp.warp.spaces import (
    Decomposition,
    Space,
    decompose,
    space_from_anchors,
    space_from_decomposition,
)

if TYPE_CHECKING:
    from labelwarp.taxonomy import Relations, Taxonomy

MOST_DENSE_NODES = 1_000
MOST_DENSE_TERMS = 10_000_000
MOST_STEPS = 100


class WarpLayer(nn.Module):
    """Warp features so that they violate a taxonomy's relations less: equation 12 of Ma and Zhang (2022).

    Each row h becomes the r with a⟨r, h⟩ = 1 that minimises δ‖S‖²‖r‖² + Σ_y R(r S_yᵀ)². R (equation 8)
    measures how far the anchors violate the relations. The class matrix S is trained, apart from its
    diagonal a = 1/dim, so layer-normalised rows pass unchanged as δ grows.

    Args:
        taxonomy: The classes and their relations.
        dim: The width of the features.
        delta: δ, a positive number. The smaller it is, the stronger the warp.
        steps: The solver's steps in each pass. `choose_steps` finds how many are needed.
        symmetric: Drop the hinges, so that positive and negative margins cost the same. The layer is then
            plain whitening, and needs no solver steps.
        scaling: "paper" is equation 12, with S = a(I + B) for a trained B. "released" follows the authors'
            code, where δ is not multiplied by ‖S‖² and S = aI + B. That layer starts as almost the
            identity, and learns its strength. With `symmetric` it solves the authors' own problem.
        compact: Train only the entries of S at each class's nearest ancestors. By default, large
            taxonomies do.

    Example:
        >>> import torch
        >>> from labelwarp import Taxonomy, WarpLayer
        >>> layer = WarpLayer(Taxonomy([("cat", "pet"), ("dog", "pet")]), dim=8)
        >>> layer.set_anchors(torch.randn(20, 8))
        >>> h = torch.randn(4, 8)
        >>> layer.steps = layer.choose_steps(h, tolerance=1e-4)
        >>> bool(layer.error_bound(h).max() <= 1e-4)
        True
        >>> layer.set_class_matrix(layer.class_matrix() + 0.01)
        >>> torch.allclose(layer(h), layer.frozen()(h), atol=1e-4)
        True
    """

    anchors: Tensor
    spectrum: Tensor
    basis: Tensor
    projected: Tensor
    _delta: float
    _delta_tensor: Tensor

    def __init__(
        self,
        taxonomy: "Taxonomy",
        dim: int,
        delta: float = 100.0,
        steps: int = 10,
        *,
        symmetric: bool = False,
        scaling: Literal["paper", "released"] = "paper",
        compact: bool | None = None,
    ) -> None:
        super().__init__()
        relations = taxonomy.relations()
        self.dim = _positive_integer("dim", dim)
        self.symmetric = symmetric
        self.compact = _is_large(relations) if compact is None else compact
        self.scaling = scaling
        gain = choose({"paper": 1, "released": self.dim}, scaling, "scaling of the warp")
        self.classes = (CompactClasses if self.compact else DenseClasses)(relations, gain)
        for name in Decomposition._fields:
            self.register_buffer(name, torch.zeros(0, self.dim))
        self.register_buffer("_delta_tensor", None, persistent=False)
        self.delta = delta
        self.steps = steps

    @property
    def delta(self) -> float:
        """δ: the smaller, the stronger the warp. Changing it needs no decomposition and no recompilation."""
        return self._delta

    @delta.setter
    def delta(self, delta: float) -> None:
        if not isinstance(delta, Real) or not 0 < delta < math.inf:
            raise LabelwarpError(f"The warp's delta must be a positive, finite number, not {delta!r}.")
        self._delta = float(delta)
        with torch.inference_mode(False):
            self._delta_tensor = self.classes.offsets.new_full((), self._delta, dtype=self._dtype)

    @property
    def steps(self) -> int:
        """BFGS steps forward, and conjugate-gradient steps backward. See `choose_steps`."""
        return self._steps

    @steps.setter
    def steps(self, steps: int) -> None:
        self._steps = _positive_integer("steps", steps)

    def set_anchors(self, features: Tensor) -> None:
        """Copy and decompose the anchors, on which the relations' violations are measured.

        Args:
            features: (n, dim), finite features of training images. Gradients reach them if they require it.
        """
        self._check_anchors(features)
        has_values = features.untyped_storage().device.type != "meta"
        if has_values and (broken := int((~features.isfinite()).any(dim=1).sum())):
            raise LabelwarpError(
                f"{broken} of {len(features)} anchors contain NaN or infinity. "
                "If training diverged, lower the learning rate."
            )
        tracked = torch.is_grad_enabled()
        # Anchors embedded under inference mode must still be usable in training.
        with torch.inference_mode(False), torch.set_grad_enabled(tracked):
            anchors = features.to(self._delta_tensor).clone(memory_format=torch.contiguous_format)
            self.anchors, self.spectrum, self.basis, self.projected = decompose(anchors)

    def forward(self, h: Tensor, anchors: Tensor | None = None) -> Tensor:
        """Warp a batch of features. Rows never affect each other.

        Args:
            h: (batch, dim).
            anchors: (n, dim), to use in this call in place of those of `set_anchors`.

        Returns:
            (batch, dim), in float32 or wider. A row of zeros stays zero.
        """
        h = self._rows(h)
        with without_autocast(h.device):
            if anchors is None:
                anchors = self._standing_anchors().to(h.dtype)
                mean, skew = self._coefficients(len(anchors), h.dtype)
                space = self._standing_space(mean, skew)
            else:
                self._check_anchors(anchors)
                anchors = anchors.to(h.dtype)
                mean, skew = self._coefficients(len(anchors), h.dtype)
                space = space_from_anchors(anchors.detach(), mean.detach(), skew.detach())
            unit, size = unit_rows(h)
            u = ImplicitSolve.apply(unit, anchors, mean, skew, space, self._steps_needed)
            return constrain(u, unit, size)

    def class_matrix(self) -> Tensor:
        """Return S, (nodes, nodes), with gradients. Column y is S_y, in the order of `taxonomy.nodes`."""
        return self.classes.matrix() / self.dim

    @torch.no_grad()
    def set_class_matrix(self, matrix: Tensor) -> None:
        """Replace S.

        Args:
            matrix: (nodes, nodes), with one positive value along its diagonal. It is rescaled so that this
                value is 1/dim.
        """
        count = len(self.classes.offsets)
        if matrix.shape != (count, count):
            raise LabelwarpError(
                f"The class matrix must be ({count}, {count}), a row and a column for each node of the "
                f"taxonomy, not {tuple(matrix.shape)}."
            )
        if not matrix.isfinite().all():
            raise LabelwarpError("The class matrix must not contain NaN or infinity.")
        low, high = (float(end) for end in matrix.diagonal().aminmax())
        if low <= 0 or not math.isclose(low, high, rel_tol=1e-4):
            raise LabelwarpError(
                f"The class matrix must have one positive value along its diagonal, not {low:g} to {high:g}."
            )
        self.classes.assign((matrix.to(self._delta_tensor) / high).fill_diagonal_(0))

    @torch.no_grad()
    def error_bound(self, h: Tensor) -> Tensor:
        """Measure how far the output can be from the exact solution, rounding included.

        Args:
            h: (batch, dim).

        Returns:
            (batch,), an upper bound on each row's relative error.
        """
        output = self.forward(h)
        return self._reference(h).error_bound(output).to(output.dtype)

    @torch.no_grad()
    def choose_steps(self, h: Tensor, tolerance: float = 1e-4) -> int:
        """Find how many solver steps these features need. It does not set `steps`.

        Args:
            h: (batch, dim), features like those that the layer will see.
            tolerance: The largest relative error allowed in any row.

        Returns:
            The fewest steps that hold the tolerance. If 100 do not, it raises `LabelwarpError`.
        """
        h = self._rows(h)
        if not len(h) or not h.isfinite().all():
            raise LabelwarpError("Choosing the warp's steps needs at least one row, and no NaN or infinity.")
        reference = self._reference(h)
        best = math.inf
        with without_autocast(h.device):
            space = self._standing_space(*self._coefficients(len(self.anchors), h.dtype))
            for steps, output in enumerate(islice(accuracy.outputs(space, h), MOST_STEPS), start=1):
                best = min(best, float(reference.error_bound(output).max()))
                if best <= tolerance:
                    return steps
        raise LabelwarpError(
            f"The warp does not reach a relative error of {tolerance:g} within {MOST_STEPS} steps at "
            f"delta={self.delta:g}; its best is {best:.1e}. Raise delta or the tolerance, "
            "or layer-normalise the features."
        )

    @torch.no_grad()
    def frozen(self) -> nn.Module:
        """Return a module that warps as the layer does now, from constants: for evaluation and ONNX."""
        with without_autocast(self.anchors.device):
            space = self._standing_space(*self._coefficients(len(self._standing_anchors()), self._dtype))
            return FrozenWarp(space, self._steps_needed).eval()

    def extra_repr(self) -> str:
        return f"dim={self.dim}, delta={self.delta:g}, steps={self.steps}, anchors={len(self.anchors)}"

    def get_extra_state(self) -> Tensor:
        return torch.tensor([self.delta, self.steps, self.classes.gain], dtype=torch.float64, device="cpu")

    def set_extra_state(self, state: Tensor) -> None:
        delta, steps, gain = [*state.tolist(), 1][:3]  # earlier releases had one scaling, and stored no gain
        if gain != self.classes.gain:
            raise LabelwarpError(f"These weights are not for a warp with scaling={self.scaling!r}.")
        self.delta, self.steps = delta, int(steps)

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        stored = state_dict.get(f"{prefix}anchors")
        if stored is not None and stored.shape[1] != self.dim:
            raise LabelwarpError(f"These weights are for a warp with dim={stored.shape[1]}, not {self.dim}.")
        # The number of anchors is whatever was stored.
        for name in Decomposition._fields:
            if prefix + name in state_dict:
                setattr(self, name, self._delta_tensor.new_empty(state_dict[prefix + name].shape))
        super()._load_from_state_dict(state_dict, prefix, *rest)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """After `.double()` or `.half()`, decompose again: a cast would keep or add rounding error."""
        anchors = self.anchors
        super()._apply(fn, recurse)
        self.delta = self._delta
        if self.anchors.dtype != anchors.dtype and len(anchors):
            self.set_anchors(anchors)
        return self

    @property
    def _dtype(self) -> torch.dtype:
        return torch.promote_types(self.classes.offsets.dtype, torch.float32)

    @property
    def _steps_needed(self) -> int:
        # Without a hinge the problem is linear, and the solver starts at its solution.
        return 0 if self.symmetric else self._steps

    def _rows(self, h: Tensor) -> Tensor:
        if h.ndim != 2 or h.shape[1] != self.dim:
            raise LabelwarpError(
                f"The warp takes features of shape (batch, {self.dim}), not {tuple(h.shape)}."
            )
        return h.to(torch.promote_types(h.dtype, self._dtype))

    def _check_anchors(self, anchors: Tensor) -> None:
        if anchors.ndim != 2 or anchors.shape[1] != self.dim or anchors.shape[0] == 0:
            raise LabelwarpError(
                f"Anchors must have shape (n, {self.dim}) with n at least 1, not {tuple(anchors.shape)}."
            )

    def _standing_anchors(self) -> Tensor:
        if self.anchors.shape[0] == 0:
            raise LabelwarpError("The warp has no anchors. Call set_anchors with training features first.")
        return self.anchors

    def _coefficients(self, anchor_count: int, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        """(c₊ + c₋) / 2nρ and (c₊ − c₋) / 2nρ, with ρ = δ‖S‖² in the paper and ρ = δ as released."""
        if self.scaling == "paper":
            weights = self.classes(dtype)
        else:
            worst = self.classes.violations(dtype)[0] / self.dim
            weights = worst[0].square().sum().expand(2) if self.symmetric else hinge_weights(worst)
        positive, negative = weights / (2 * anchor_count * self._delta_tensor)
        return positive + negative, torch.zeros_like(positive) if self.symmetric else positive - negative

    def _standing_space(self, mean: Tensor, skew: Tensor) -> Space:
        parts = (self.anchors.detach(), self.spectrum, self.basis, self.projected)
        decomposition = Decomposition(*(part.to(mean.dtype) for part in parts))
        return space_from_decomposition(decomposition, mean.detach(), skew.detach())

    def _reference(self, h: Tensor) -> accuracy.Reference:
        anchors = self._standing_anchors()
        return accuracy.reference(h, anchors, *self._coefficients(len(anchors), torch.float64))


def _is_large(relations: "Relations") -> bool:
    listed = len(relations.implications) + len(relations.exclusion_pairs)
    return relations.node_count > MOST_DENSE_NODES or relations.node_count * listed > MOST_DENSE_TERMS


def _positive_integer(name: str, value: int) -> int:
    if not isinstance(value, Integral) or value < 1:
        raise LabelwarpError(f"The warp's {name} must be a whole number of at least 1, not {value!r}.")
    return int(value)
