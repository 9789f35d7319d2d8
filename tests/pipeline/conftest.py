import json
import os
import subprocess
import sys

import pytest


class Project:
    def __init__(self, folder, **environment):
        self.folder = folder
        identity = {
            f"GIT_{who}_{key}": "test" for who in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")
        }
        site = {"DVC_SITE_CACHE_DIR": str(folder.with_suffix(".dvc-site"))}
        self.environment = os.environ | identity | site | {key: str(environment[key]) for key in environment}

    def run(self, *command, folder=None, fails=False):
        finished = subprocess.run(
            [sys.executable, "-m", *map(str, command)],
            cwd=folder or self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
        )
        output = finished.stdout + finished.stderr
        assert bool(finished.returncode) == fails, output
        assert "Traceback" not in output, output
        return output if fails else finished.stdout

    def stages_run(self, *command):
        lines = self.run("dvc", *command).splitlines()
        return [line.split("'")[1] for line in lines if line.startswith("Running stage")]

    def edit(self, name, old, new):
        path = self.folder / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new, 1))

    def git(self, *arguments):
        return subprocess.check_output(["git", *arguments], cwd=self.folder, env=self.environment, text=True)

    def commit(self):
        self.git("add", "--all")
        self.git("commit", "--message", "Run")

    def restore(self):
        self.git("checkout", ".")
        self.run("dvc", "checkout", "--force")

    def read(self, name):
        return json.loads((self.folder / name).read_text())


@pytest.fixture(scope="session")
def project_at():
    return Project


@pytest.fixture(scope="session")
def stages():
    return [
        *("locate", "configure", "download", "taxonomy", "split", "pretrain-baseline", "finetune-control"),
        *("insert-warp-and-finetune", "evaluate", "gather", "report", "export", "benchmark"),
    ]
