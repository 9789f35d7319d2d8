"""Kill a tiny run again and again. It must end with the very files of a run that was left alone.

    python -m checks.interruptions --task fewshot --kills 20

Each kill is SIGKILL to the process group of `dvc repro`: while it starts, while it trains, or when it is
seen writing a checkpoint; under classify, while it embeds or when a stage writes.
The unbroken run is made in another folder, under another PYTHONHASHSEED.
"""

import argparse
import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from safetensors import safe_open

from checks.tiny_project import TASKS, make_tiny_project
from labelwarp.errors import LabelwarpError, exit_on_bad_input, listed
from labelwarp.project.stage import TRAINING_STAGES
from labelwarp.project.tools import DVC

REPRO = (*DVC, "repro", "evaluate")
_RESULTS = (
    *(f"models/{name}.safetensors" for name in ("baseline", "control", "finetuned")),
    *(f"reports/curves/{name}.json" for name in ("baseline", "control", "finetuned", "delta")),
    *(f"reports/{name}.json" for name in ("metrics", "comparison", "exhibits")),
)
# What each stage of classify writes first, in order. None stands for a batch of features.
_FIRST_OUTPUTS = (
    *("data/manifest.json", "data/split.safetensors", None, None, None, *_RESULTS[:3]),
    *("reports/metrics.json", "reports/arms.csv", "models/classifier.onnx"),
)
_OF_CLASSIFY = ("reports/report.html", "reports/arms.csv", "models/classifier.onnx", "models/encoder.onnx")
_MOMENTS = ("training", "checkpoint writing", "start-up", "training", "training")
_CHECKPOINT_EVERY = 5
_START_UP_SECONDS, _TRAINING_SECONDS, _LONGEST_SECONDS = 4.0, 0.1, 900.0


class Run:
    """A project, and the attempts to finish it. `steps` is the length of each training stage."""

    def __init__(self, folder: Path, command: Sequence[str], steps: int, hash_seed: int) -> None:
        self.folder, self.log = folder, folder.with_suffix(".log")
        self._command, self._steps, self._checkpoints = command, steps, folder / ".cache/checkpoints"
        self._environment = os.environ | {
            "PYTHONHASHSEED": str(hash_seed),
            "DVC_SITE_CACHE_DIR": str(folder.with_suffix(".dvc")),
            "LABELWARP_CACHE": str(folder.with_suffix(".features")),
        }
        self._saved = 0
        self.emptied_locks = 0

    def finish(self) -> None:
        process = self._start()
        try:
            if process.wait(_LONGEST_SECONDS):
                raise self._failure("failed")
        finally:
            _kill(process)

    def interrupt(self, moment: str, step: int, rng: random.Random) -> str:
        """Kill an attempt that has saved `step`, and more than the last one did. Returns when it died."""
        step, last = max(step, self.saved() + 1), len(TRAINING_STAGES) * self._steps
        process = self._start()
        try:
            if moment == "start-up" or step > last - _CHECKPOINT_EVERY:
                time.sleep(rng.uniform(0, _START_UP_SECONDS))
                moment = "start-up"
            else:
                self._watch(process, lambda: self.saved() >= step)
                if moment == "checkpoint writing":
                    # A file is written in milliseconds, so the next checkpoint can come unseen.
                    missed = min(self.saved() + 1, last)
                    self._watch(process, lambda: self._writing() or self.saved() >= missed, pause=0.0005)
                else:
                    time.sleep(rng.uniform(0, _TRAINING_SECONDS))
        finally:
            _kill(process)
        if process.returncode != -signal.SIGKILL:
            raise self._failure("ended before it was killed")
        return moment if moment == "start-up" else "checkpoint writing" if self._writing() else "training"

    def interrupt_fit(self, place: int) -> str:
        """Kill an attempt as soon as it has written `_FIRST_OUTPUTS[place]`, or anything later."""
        later = [self.folder / name for name in _FIRST_OUTPUTS[place:] if name]

        def written() -> set[tuple[Path, int]]:
            batches = [] if _FIRST_OUTPUTS[place] else self.batches()
            with suppress(FileNotFoundError):
                return {(file, file.stat().st_mtime_ns) for file in (*later, *batches) if file.exists()}
            return set()

        before, process = written(), self._start()
        try:
            self._watch(process, lambda: bool(written() - before), pause=0.01)
        finally:
            _kill(process)
        if process.returncode != -signal.SIGKILL:
            raise self._failure("ended before it was killed")
        return "writing" if (self.folder / _RESULTS[0]).exists() or _FIRST_OUTPUTS[place] else "embedding"

    def batches(self) -> list[Path]:
        return list(self.folder.with_suffix(".features").glob("*/*/[!.]*.safetensors"))

    def saved(self) -> int:
        """The furthest checkpoint so far, counting steps through all three stages."""
        for index, stage in enumerate(TRAINING_STAGES):
            for file in self._checkpoints.glob(f"{stage}-*.safetensors"):
                with suppress(FileNotFoundError), safe_open(file, "numpy") as stored:
                    step = json.loads(stored.metadata()["labelwarp"])["description"]["step"]
                    self._saved = max(self._saved, index * self._steps + step)
        return self._saved

    def _writing(self) -> bool:
        return any(self._checkpoints.glob(".*.partial*"))

    def _start(self) -> subprocess.Popen[bytes]:
        # As `make repro` does: DVC refuses to start if it was killed while it rewrote this file.
        lock = self.folder / ".dvc/tmp/rwlock"
        if lock.exists() and not lock.stat().st_size:
            lock.unlink()
            self.emptied_locks += 1
        with self.log.open("ab") as log:
            return subprocess.Popen(
                self._command,
                cwd=self.folder,
                env=self._environment,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _watch(self, process: subprocess.Popen[bytes], seen: Callable[[], bool], pause: float = 0.02) -> None:
        deadline = time.monotonic() + _LONGEST_SECONDS
        while process.poll() is None and not seen():
            if time.monotonic() > deadline:
                raise self._failure("made no progress")
            time.sleep(pause)

    def _failure(self, what: str) -> LabelwarpError:
        ending = self.log.read_text(encoding="utf-8", errors="replace")[-2000:]
        return LabelwarpError(f"The {self.folder.name} run {what}. Its log ends:\n{ending}")


def check(
    task: str, kills: int, folder: Path, *, seed: int = 0, processes: int = 1, command: Sequence[str] = REPRO
) -> str:
    """Raise unless the runs agree. Returns a line about the kills."""
    fits = task == "classify"
    command = (*command, "report", "export") if fits else command
    results = (*_RESULTS, *_OF_CLASSIFY) if fits else _RESULTS
    steps, rng = _CHECKPOINT_EVERY * max(3, kills * 3 // 4), random.Random(seed)
    schedule = {"steps": steps, "validate_every": _CHECKPOINT_EVERY}
    unbroken = Run(folder / "unbroken", command, steps, hash_seed=1)
    broken = Run(folder / "interrupted", command, steps, hash_seed=2)
    params = {"processes": processes, "pretrain": schedule, "finetune": dict(schedule)}
    make_tiny_project(unbroken.folder, task, params)
    shutil.copytree(unbroken.folder, broken.folder)

    unbroken.finish()
    if fits:
        places = [place % len(_FIRST_OUTPUTS) for place in range(2, 2 + kills)]  # the embedding comes first
        moments = Counter(map(broken.interrupt_fit, sorted(places)))
    else:
        # The last few checkpoints are left out, so that every kill finds training still going on.
        last = len(TRAINING_STAGES) * steps - 2 * _CHECKPOINT_EVERY
        targets = sorted(rng.sample(range(_CHECKPOINT_EVERY, last, _CHECKPOINT_EVERY), kills))
        moments = Counter(
            broken.interrupt(_MOMENTS[number % len(_MOMENTS)], step, rng)
            for number, step in enumerate(targets)
        )
    broken.finish()

    log = broken.log.read_text(encoding="utf-8", errors="replace")
    # A progress bar that starts with fewer images than the first one found the others in the cache.
    resumed = (
        len(set(re.findall(r"Embedding: +0%.*? 0/(\d+)", log))) - 1 if fits else log.count("Resuming from")
    )
    different = [
        name
        for name in results
        if (unbroken.folder / name).read_bytes() != (broken.folder / name).read_bytes()
    ]
    left = [*broken.folder.glob(".cache/checkpoints/*"), *broken.folder.glob("[mrd]*/**/.*.partial*")]
    for failed, fault in (
        (different, f"these differ from the unbroken run's: {listed(different)}"),
        (resumed < 1, "no attempt resumed the work of another"),
        ("damaged" in log or "Traceback" in log, "an attempt met a damaged file or printed a traceback"),
        (left, f"these were left behind: {listed(left)}"),
    ):
        if failed:
            raise LabelwarpError(f"{task}: {fault}. Rerun with --keep to look at the runs and their logs.")
    when = ", ".join(f"{count} in {moment}" for moment, count in moments.most_common())
    return (
        f"{task}: {kills} kills ({when}), {resumed} resumed, {len(results)} files identical. "
        f"{broken.emptied_locks} left DVC's lock file empty."
    )


def _kill(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()  # DVC takes an unreaped process for a live holder of its locks


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m checks.interruptions", description=__doc__)
    parser.add_argument("--task", choices=TASKS, help="all of them by default")
    parser.add_argument("--kills", type=int, default=20, choices=range(1, 201), metavar="1..200")
    parser.add_argument("--seed", type=int, default=0, help="of the moments")
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a new folder in which the runs and their logs stay")
    arguments = parser.parse_args()
    if sys.platform == "win32":
        raise LabelwarpError("This check kills process groups, which Windows lacks.")
    with tempfile.TemporaryDirectory() as scratch:
        for task in [arguments.task] if arguments.task else TASKS:
            folder = (arguments.keep or Path(scratch)).resolve() / task
            print(
                check(task, arguments.kills, folder, seed=arguments.seed, processes=arguments.processes),
                flush=True,
            )


if __name__ == "__main__":
    with exit_on_bad_input():
        main()
