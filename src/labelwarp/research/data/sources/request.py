"""What every source is given."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Request:
    """The arguments of `load_image_set`."""

    cache: Path
    local: Path | None
    size: int | None
    skip_damaged: bool

    @property
    def downloads(self) -> Path:
        return self.cache / "downloads"
