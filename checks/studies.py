"""Studies whose members run side by side: `python -m checks.studies NAME... --data FOLDER --jobs 12`.

One member leaves a GPU idle most of the time. The stages are those of `labelwarp study`, but need neither
Git nor DVC. Finished members and checkpoints stay under --work, so a second call goes on from there. Only
--publish needs Git: copy that folder to a checkout of the same commit, and repeat the command with it.

A study that takes days can run in parts. `--keep -S seed=0` copies each finished member to reports/members,
to be committed. A later call with --keep runs only the members that are not there, on any commit.
"""

import argparse
import hashlib
import json
import re
import subprocess
import sys
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

from checks.bare_project import ROOT, environment, make_bare_project
from labelwarp.errors import LabelwarpError, choose, exit_on_bad_input, listed
from labelwarp.files import read_json, write_json
from labelwarp.project.compose import compose_settings, parse_overrides, read_mapping
from labelwarp.project.layout import RUN
from labelwarp.project.publishing import command_line, result_path
from labelwarp.project.study import Member, members_of, publish_study
from labelwarp.project.tools import current_commit
from labelwarp.research.results import Result
from labelwarp.threads import usable_cores

_CODE = ("src/**/*.py", "pipeline/stages/*.py", "pipeline/conf/**/*.yaml", "taxonomies/*.*")
_LOG = "log.txt"
_KEPT = Path("reports/members")


@cache
def _code_digest() -> bytes:
    files = (file for pattern in _CODE for file in sorted(ROOT.glob(pattern)))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


def project_of(member: Member, work: Path) -> Path:
    """The same on every machine, and another after any change to the code."""
    settings = json.dumps(member.overrides, sort_keys=True).encode()
    return work / hashlib.sha256(_code_digest() + settings).hexdigest()[:12]


def kept_file(study: str, member: Member) -> Path:
    """Name a member's file in Git by its variant, its seed and a digest of its other settings."""
    words = re.sub(r"[^\w.=]+", "-", f"{member.variant} seed {member.overrides.get('seed', 0)}")
    digest = hashlib.sha256(json.dumps({"seed": 0} | member.overrides, sort_keys=True).encode())
    return _KEPT / study / f"{words}-{digest.hexdigest()[:6]}.json"


def run_members(
    projects: Mapping[Path, Member],
    *,
    data: Path | None,
    jobs: int,
    after_each: Callable[[], None] = lambda: None,
) -> None:
    waiting = {project: member for project, member in projects.items() if not (project / RUN).exists()}
    # One after another, since Hydra's state is global.
    titles = [_prepare(project, member, data) for project, member in waiting.items()]
    with ThreadPoolExecutor(jobs) as pool:
        for _ in pool.map(partial(_run, threads=max(1, usable_cores() // jobs)), waiting, titles):
            after_each()
    if failed := [project / _LOG for project in waiting if not (project / RUN).exists()]:
        raise LabelwarpError(f"Some members failed. Their logs say why: {listed(failed)}.")


def _prepare(project: Path, member: Member, data: Path | None) -> str:
    """Returns the member's title."""
    dataset = compose_settings(member.overrides).dataset
    local = {"data.path": str((data / dataset).absolute())} if data else {}
    make_bare_project(project, member.overrides | local)
    (shared := project.parent / "cache").mkdir(exist_ok=True)
    if not (project / ".cache").is_symlink():
        (project / ".cache").symlink_to(Path("..") / shared.name)
    return f"{dataset}, {member.variant}, {project.name}"


def _run(project: Path, title: str, *, threads: int) -> None:
    with (project / _LOG).open("a") as log:
        failed = subprocess.run(
            [sys.executable, "-m", "checks.member"],
            cwd=project,
            env=environment() | {"OMP_NUM_THREADS": str(threads)},
            stdout=log,
            stderr=subprocess.STDOUT,
            check=False,
        ).returncode
    print(f"{title}: {'FAILED' if failed else 'finished'}", flush=True)


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m checks.studies", description=__doc__)
    parser.add_argument("names", nargs="+", help="of files in studies/; members start in this order")
    parser.add_argument("--data", type=Path, help="has a copy of each data set, under its name in `dataset`")
    parser.add_argument("--jobs", type=int, default=1, help="members that run at once")
    parser.add_argument("--work", type=Path, default=Path(".cache/studies"), help="keeps the members")
    parser.add_argument("--publish", action="store_true", help="write the results to reports/results")
    parser.add_argument("--keep", action="store_true", help=f"store members in {_KEPT}, and reuse those")
    parser.add_argument("--untimed", action="store_true", help="other jobs share the cores: record no time")
    parser.add_argument("--arm", action="append", default=[], help="run only this arm")
    parser.add_argument("-S", action="append", default=[], metavar="KEY=VALUE", help="for every member")
    given = parser.parse_args(arguments)
    files, overrides = {file.stem: file for file in ROOT.glob("studies/*.yaml")}, parse_overrides(given.S)
    paths = [choose(files, name, "study") for name in given.names]
    studies = {path.stem: members_of(read_mapping(path), path, given.arm, overrides) for path in paths}
    commit = current_commit() if given.publish or given.keep else ""
    kept = {kept_file(name, member): member for name, study in studies.items() for member in study}

    def result_of(file: Path) -> Result:
        stored = given.keep and file.exists()
        run: Result = read_json(file if stored else project_of(kept[file], given.work) / RUN)
        return {**run, "minutes": None, "stage_seconds": {}} if given.untimed and not stored else run

    def keep_finished() -> None:
        for file, member in kept.items():
            if given.keep and not file.exists() and (project_of(member, given.work) / RUN).exists():
                write_json(file, {**result_of(file), "commit": commit})

    missing = [member for file, member in kept.items() if not (given.keep and file.exists())]
    projects = {project_of(member, given.work): member for member in missing}
    run_members(projects, data=given.data, jobs=given.jobs, after_each=keep_finished)
    keep_finished()
    for name, members in studies.items() if given.publish else ():
        words = ["python", "-m", "checks.studies", name, *["--data", "/path/to/data"] * bool(given.data)]
        words += [*(word for arm in given.arm for word in ("--arm", arm)), "--jobs", str(given.jobs)]
        runs = [result_of(kept_file(name, member)) for member in members]
        publish_study(
            result_path(name), members, runs, command_line([*words, "--publish"], overrides), commit
        )


if __name__ == "__main__":
    with exit_on_bad_input():
        main(sys.argv[1:])
