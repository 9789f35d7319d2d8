import errno
import os
import shutil
import subprocess

import numpy as np
import pytest
from dvc.repo import Repo
from PIL import Image

from labelwarp import LabelwarpError, Taxonomy
from labelwarp.project.compose import read_resolved
from labelwarp.project.scaffold import create_project, suggest_model
from labelwarp.research.settings import TaxonomySettings


def write_images(folder, counts, shape=(20, 20, 3)):
    rng = np.random.default_rng(0)
    for name, count in counts.items():
        (folder / name).mkdir(parents=True)
        for number in range(count):
            Image.fromarray(rng.integers(0, 256, shape, np.uint8)).save(folder / name / f"{number}.png")
    return folder


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((28, 28), {"backbone.name": "conv4", "data.image_size": 28, "augment.flip": False}),
        (
            (32, 32, 3),
            {"backbone.name": "facebook/dinov2-small", "backbone.input_size": 112, "data.image_size": 32},
        ),
        (
            (300, 400),
            {"backbone.name": "facebook/dinov2-small", "backbone.input_size": 224, "data.image_size": 224},
        ),
    ],
)
def test_photos_get_a_pretrained_backbone(tmp_path, shape, expected):
    assert suggest_model(sorted(write_images(tmp_path, {"a": 2}, shape).rglob("*.png")), None) == expected


@pytest.mark.parametrize(
    "files",
    [
        {"tree.txt": "0 1\n0 2\n0 3", "tree.names.txt": "0 animal\n1 cat\n2 dog\n3 fox"},
        {"imp.txt": "cats animal\ndog animal\nfox animal", "exc.txt": "cats dog", "aliases.csv": "cats,cat"},
    ],
)
def test_the_project_holds_the_same_taxonomy_and_is_committed(tmp_path, files, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "no identity"))
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    original, project = tmp_path / next(iter(files)), tmp_path / "my project"
    (project / ".venv").mkdir(parents=True)
    images = write_images(tmp_path / "photos, é", {"cat": 6, "dog": 6})
    create_project(project, images, TaxonomySettings(str(original)), None)

    settings = read_resolved(project / "pipeline/resolved.yaml")
    assert (settings.data.path, settings.backbone.frozen) == (str(images), True)
    assert Taxonomy.load(project / settings.taxonomy.path) == Taxonomy.load(original)
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=project) == b""


@pytest.mark.parametrize(
    ("folder", "counts", "backbone", "message"),
    [
        ("images/project", {"a": 6, "b": 6}, None, "inside the images"),
        ("project", {"a": 6, "b": 5}, None, r"a \(6\), b \(5\)"),
        ("project", {"a": 6, "b": 6}, "conv5", "Did you mean 'conv4'"),
    ],
)
def test_what_cannot_run_is_refused_at_once(tmp_path, folder, counts, backbone, message):
    with pytest.raises(LabelwarpError, match=message):
        create_project(tmp_path / folder, write_images(tmp_path / "images", counts), None, backbone)
    assert not (tmp_path / folder).exists()


def test_a_full_disk_gives_one_line_and_leaves_nothing(tmp_path, monkeypatch):
    def copy_until_full(source, destination):
        if "src" in destination.parts:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(shutil, "copyfile", copy_until_full)
    with pytest.raises(LabelwarpError, match=r"project: No space left on device\. Make room[^\n]{,40}$"):
        create_project(tmp_path / "project", None, None, None)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["ph${seed}", "ph${", r"ph\${seed}"])
def test_a_path_is_never_taken_for_a_reference(tmp_path, name, monkeypatch):
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path / "site"))
    images = write_images(tmp_path / name, {"cat": 6, "dog": 6})
    create_project(project := tmp_path / "project", images, None, "conv4")
    assert read_resolved(project / "pipeline/resolved.yaml").data.path == str(images)
    with Repo(str(project)) as repo:
        (download,) = repo.stage.collect(str(project / "dvc.yaml:download"))
        assert str(images) in [dependency.fs_path for dependency in download.deps]
