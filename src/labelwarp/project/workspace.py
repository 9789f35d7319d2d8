"""What a stage finds in the project, and how it records its time."""

import hashlib
import json
import time
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property, reduce
from operator import getitem
from pathlib import Path
from typing import Any

from labelwarp.files import read_json, write_json
from labelwarp.project.compose import read_mapping, read_resolved, relocated
from labelwarp.project.inputs import locate, real_project
from labelwarp.project.layout import RESOLVED, TIMINGS
from labelwarp.research.settings import Settings
from labelwarp.timing import describe_processor


class Workspace:
    """One stage's view of the project. A stage has its process to itself."""

    def __init__(self, stage: str) -> None:
        self.stage = stage
        # Experiments run in temporary copies, and share the real project's cache.
        self.cache = real_project() / ".cache"
        self._started = time.monotonic()
        self.device = "cpu"

    @cached_property
    def settings(self) -> Settings:
        return relocated(read_resolved(RESOLVED), locate, real_project())

    @cached_property
    def checkpoint(self) -> Path:
        """The checkpoint's path, named by all that this stage depends on, so that any change starts afresh.

        It lies in the cache because DVC deletes a stage's outputs before it runs the stage.
        """
        stage = self._definition
        settings = asdict(self.settings) | {"digests": read_mapping(RESOLVED)["digests"]}
        keys = stage["params"][0][RESOLVED.as_posix()]
        hashed = hashlib.sha256(
            json.dumps([reduce(getitem, key.split("."), settings) for key in keys]).encode()
        )
        for dependency in map(Path, stage["deps"]):
            for file in sorted(dependency.rglob("*.py")) if dependency.is_dir() else [dependency]:
                hashed.update(file.read_bytes())
        return self.cache / "checkpoints" / f"{self.stage}-{hashed.hexdigest()[:16]}.safetensors"

    def remove_spent_checkpoints(self) -> None:
        """Delete other stages' checkpoints. A stage keeps its own: DVC may yet fail to store its outputs."""
        for file in TIMINGS.glob("[!.]*.json"):
            with suppress(ValueError):  # DVC restores a damaged file when its stage's turn comes
                if file.stem != self.stage and (name := read_json(file).get("checkpoint")):
                    (self.cache / "checkpoints" / Path(name).name).unlink(missing_ok=True)

    def timings(self) -> dict[str, Any]:
        """Read the timings on which this stage depends, by stage."""
        files = (Path(dependency) for dependency in self._definition["deps"])
        return {file.stem: read_json(file) for file in files if file.parent == TIMINGS}

    def record_time(self, earlier_seconds: float = 0.0, **notes: str) -> None:
        """Write the stage's time to a file of its own, so that every other output repeats exactly."""
        seconds = round(time.monotonic() - self._started + earlier_seconds, 1)
        timing = {"seconds": seconds, "processor": describe_processor(), "device": self.device}
        write_json(TIMINGS / f"{self.stage}.json", timing | notes)

    @property
    def _definition(self) -> Any:
        return read_mapping(Path("dvc.yaml"))["stages"][self.stage]
