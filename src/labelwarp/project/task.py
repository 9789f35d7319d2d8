"""A task as the stages call it: one method for each stage."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from labelwarp.project.workspace import Workspace
from labelwarp.research.results import Result, RunEvaluation
from labelwarp.research.settings import Settings
from labelwarp.taxonomy import Taxonomy

if TYPE_CHECKING:
    from labelwarp.research.report.text import Section


class PipelineTask(ABC):
    """Each method reads what earlier stages wrote. One that returns nothing writes its stage's outputs."""

    trains_a_network: ClassVar[bool]  # and so can use several processes

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace

    @property
    def settings(self) -> Settings:
        return self.workspace.settings

    def configure(self, settings: Settings, paths: Mapping[str, str]) -> None:  # noqa: B027
        """Complete the settings from the files that they name, which `paths` lists by key."""

    @abstractmethod
    def download(self) -> dict[str, Any]:
        """Read the images, and return their manifest. Its `fingerprint` changes when they do."""

    @abstractmethod
    def taxonomy(self) -> Taxonomy:
        """Read the taxonomy, and check it against the classes."""

    @abstractmethod
    def split(self) -> None: ...

    @abstractmethod
    def pretrain(self) -> None: ...

    @abstractmethod
    def finetune_control(self) -> None: ...

    @abstractmethod
    def finetune(self) -> None: ...

    @abstractmethod
    def evaluate(self) -> RunEvaluation: ...

    @abstractmethod
    def report(self, result: Result) -> tuple[list["Section"], str]:
        """Return the sections of report.md, and the web page."""

    @abstractmethod
    def export(self) -> None: ...

    @abstractmethod
    def benchmark(self, device: str) -> dict[str, Any]:
        """Time the exported model, with and without its warp."""
