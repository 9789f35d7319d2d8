"""The few choices of the main job, checked before anything is embedded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from labelwarp.encoders.catalogue import DINOV2
from labelwarp.encoders.compute import Compute
from labelwarp.errors import LabelwarpError
from labelwarp.readers.options import Location
from labelwarp.validation.selection import require_warp


@dataclass(frozen=True)
class FitOptions:
    encoders: Location | Sequence[Location] | None = None
    warp: str = "auto"
    max_error: float | None = None
    use_names: bool = True
    seed: int = 0
    device: str = "auto"
    precision: str = "auto"
    small: bool = False
    tune: bool = False
    normal: str | None = None
    catch: Mapping[str, float] | None = None

    def __post_init__(self) -> None:
        require_warp(self.warp)
        Compute(self.device, self.precision)
        if self.small and self.tune:
            raise LabelwarpError(
                "--small and --tune exclude each other. For a small file that is tuned on your labels, give "
                f"--tune --encoder {DINOV2}."
            )
        if self.normal is not None and (self.small or self.tune):
            raise LabelwarpError(
                "--normal compares the patches of the untuned encoder, so leave out --tune and --small. For "
                f"a small file, give --encoder {DINOV2}."
            )
        if self.max_error is not None and (self.catch or self.normal is not None):
            raise LabelwarpError(
                "--catch and --normal set the decision in another way. Leave out --max-error."
            )
        if not isinstance(self.seed, int) or self.seed < 0:
            raise LabelwarpError(f"The seed is {self.seed!r}; it must be a whole number, 0 or more.")

    @property
    def compute(self) -> Compute:
        return Compute(self.device, self.precision)
