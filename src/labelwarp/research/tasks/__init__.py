"""The learning problems. Stages know one only through `Task`."""

from collections.abc import Callable
from typing import Any

from labelwarp.research.tasks.fewshot.task import FewShotTask
from labelwarp.research.tasks.interface import Context, Task
from labelwarp.research.tasks.partly_labelled.task import PartlyLabelledTask

__all__ = ["TASKS", "Context", "Task"]

# The last two differ only in their default settings.
TASKS: dict[str, Callable[[Context], Task[Any]]] = {
    "fewshot": FewShotTask,
    "semisupervised": PartlyLabelledTask,
    "constraint": PartlyLabelledTask,
}
