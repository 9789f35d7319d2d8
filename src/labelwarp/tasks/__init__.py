"""The learning problems. Stages know one only through `Task`."""

from collections.abc import Callable

from labelwarp.tasks.fewshot.task import FewShotTask
from labelwarp.tasks.interface import Context, Task

__all__ = ["TASKS", "Context", "Task"]

TASKS: dict[str, Callable[[Context], Task]] = {"fewshot": FewShotTask}
