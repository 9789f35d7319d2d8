"""The papers' tasks, by their name in params.yaml."""

from typing import Any

from labelwarp.research.fewshot.task import FewShotTask
from labelwarp.research.partly_labelled.task import PartlyLabelledTask
from labelwarp.research.task import Task

# The last two differ only in their default settings.
TASKS: dict[str, type[Task[Any, Any, Any]]] = {
    "fewshot": FewShotTask,
    "semisupervised": PartlyLabelledTask,
    "constraint": PartlyLabelledTask,
}
