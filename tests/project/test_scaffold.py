import errno
import json
import os
import shutil
import subprocess
from importlib.metadata import PathDistribution

import numpy as np
import pytest
from dvc.repo import Repo
from PIL import Image
from typer.testing import CliRunner

from labelwarp import LabelwarpError, Taxonomy
from labelwarp.cli import app
from labelwarp.project.arguments import choices_of
from labelwarp.project.compose import read_mapping, read_resolved
from labelwarp.project.layout import WATCHED
from labelwarp.project.requirements import pin, require_pinned_version
from labelwarp.project.scaffold import create_project


def write_images(folder, counts, shape=(20, 20, 3)):
    rng = np.random.default_rng(0)
    for name, count in counts.items():
        (folder / name).mkdir(parents=True)
        for number in range(count):
            Image.fromarray(rng.integers(0, 256, shape, np.uint8)).save(folder / name / f"{number}.png")
    return folder


@pytest.mark.parametrize(
    ("shape", "size", "flip"), [((28, 28), 28, False), ((32, 32, 3), 32, True), ((300, 400), 64, True)]
)
def test_an_untrained_backbone_makes_a_few_shot_project(tmp_path, shape, size, flip):
    images = write_images(tmp_path / "images", {"a": 6, "b": 6}, shape)
    params = create_project(tmp_path / "project", {"data.path": str(images), "backbone.name": "conv4"})
    assert (params["task"], params["data.image_size"], params["augment.flip"]) == ("fewshot", size, flip)


def test_a_pretrained_backbone_is_the_encoder_and_one_label_a_class_will_do(tmp_path, tiny_encoder):
    images = write_images(tmp_path / "images", {"train/a": 1, "train/b": 1, "val/a": 1, "test/b": 1})
    params = create_project(
        project := tmp_path / "p", {"data.path": str(images), "backbone.name": str(tiny_encoder)}
    )
    assert (params["task"], params["data.path"]) == ("classify", "../images")
    assert [(project / path).resolve() for path in params["classify.encoders"]] == [tiny_encoder]
    assert read_mapping(project / WATCHED)["watched"][0] == params["classify.encoders"][0]
    assert sorted(path.name for path in project.glob("[!.]*")) == [
        *("README.md", "dvc.yaml", "params.yaml", "pipeline", "requirements.txt", "taxonomies", "wheels")
    ]


def test_init_takes_the_options_of_fit(tmp_path, tiny_encoder):
    images = write_images(tmp_path / "images", {"good": 3, "crack 0.1": 3})
    flags = ["--catch", "crack 0.1=60%", "--warp", "none", "--ignore-names", "--seed", "3"]
    command = ["init", str(tmp_path / "p"), "--images", str(images), "--encoder", str(tiny_encoder), *flags]
    CliRunner().invoke(app, command, catch_exceptions=False)
    chosen = choices_of(read_resolved(tmp_path / "p/pipeline/resolved.yaml"))
    del chosen["encoders"], chosen["device"]
    assert chosen == {"catch": {"crack 0.1": 60}, "warp": "none", "use_names": False, "seed": 3}


def test_the_images_of_a_table_are_watched(tmp_path, tiny_encoder):
    files = sorted(write_images(tmp_path / "all", {"x": 2, "y": 2}).rglob("*.png"))
    rows = [f"{file.relative_to(tmp_path)},{'ab'[number % 2]}" for number, file in enumerate(files)]
    (table := tmp_path / "labels.csv").write_text("\n".join(["path,label", *rows]))
    create_project(tmp_path / "p", {"data.path": str(table), "classify.encoders": [str(tiny_encoder)]})
    assert "../all" in read_mapping(tmp_path / "p" / WATCHED)["watched"]


@pytest.mark.parametrize(
    ("origin", "line"),
    [
        (None, "labelwarp==1.2"),
        (
            {"url": "https://example.org/l.git", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            "labelwarp @ git+https://example.org/l.git@abc",
        ),
        (
            {"url": "https://example.org/l.whl", "archive_info": {"hashes": {"sha256": "ff"}}},
            "labelwarp @ https://example.org/l.whl#sha256=ff",
        ),
        ({"url": "file:///home/me/labelwarp", "dir_info": {}}, "./wheels/labelwarp-1.2-py3-none-any.whl"),
    ],
)
def test_the_pin_follows_the_install_and_another_version_is_refused(tmp_path, origin, line):
    (tmp_path / "METADATA").write_text("Metadata-Version: 2.1\nName: labelwarp\nVersion: 1.2\n")
    if origin:
        (tmp_path / "direct_url.json").write_text(json.dumps(origin))
    (file := tmp_path / "requirements.txt").write_text("labelwarp==0.9\ndvc-s3\n")
    assert pin(tmp_path, PathDistribution(tmp_path)) == line
    assert [each.split("  #")[0] for each in file.read_text().splitlines()[1:]] == [line, "dvc-s3"]
    with pytest.raises(LabelwarpError, match=r"uses labelwarp 1\.2.*labelwarp pin"):
        require_pinned_version(file)
    pin(tmp_path)
    require_pinned_version(file)
    assert not list(tmp_path.glob("wheels/labelwarp-1.2*"))


@pytest.mark.parametrize(
    "files",
    [
        {"tree.txt": "0 1\n0 2\n0 3", "tree.names.txt": "0 animal\n1 cat\n2 dog\n3 fox"},
        {"imp.txt": "cats animal\ndog animal\nfox animal", "exc.txt": "cats dog", "aliases.csv": "cats,cat"},
    ],
)
def test_the_project_holds_the_same_taxonomy_and_is_committed(tmp_path, files, monkeypatch, tiny_encoder):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "no identity"))
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    original, project = tmp_path / next(iter(files)), tmp_path / "my project"
    (project / ".venv").mkdir(parents=True)
    images = write_images(tmp_path / "photos, é", {"cat": 6, "dog": 6})
    given = {"data.path": images, "taxonomy.path": original, "classify.encoders": tiny_encoder}
    create_project(project, {key: str(path) for key, path in given.items()})

    settings = read_resolved(project / "pipeline/resolved.yaml")
    assert settings.data.path == "../photos, é"
    assert Taxonomy.load(project / settings.taxonomy.path) == Taxonomy.load(original)
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=project) == b""


@pytest.mark.parametrize(
    ("folder", "counts", "given", "message"),
    [
        ("images/project", {"a": 6, "b": 6}, {}, "inside the images"),
        ("project", {"a": 6, "b": 5}, {"backbone.name": "conv4"}, r"a \(6\), b \(5\)"),
        ("project", {"a": 6, "b": 6}, {"backbone.name": "conv5"}, "Did you mean 'conv4'"),
        ("project", {"a": 1, "b": 1}, {"data.unlabelled": ["nowhere"]}, "nowhere does not exist"),
        ("project", {"a": 1, "b": 1}, {"classify.max_error": 5}, "cannot be checked"),
        ("project", {"a": 6, "b": 6}, {"backbone.name": "conv4", "data.layout": "class"}, "task classify"),
    ],
)
def test_what_cannot_run_is_refused_at_once(tmp_path, folder, counts, given, message):
    with pytest.raises(LabelwarpError, match=message):
        create_project(
            tmp_path / folder, {"data.path": str(write_images(tmp_path / "images", counts)), **given}
        )
    assert not (tmp_path / folder).exists()


def test_a_full_disk_gives_one_line_and_leaves_nothing(tmp_path, monkeypatch):
    def copy_until_full(source, destination):
        if "pipeline" in destination.parts:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        destination.write_bytes(source.read_bytes())

    monkeypatch.setattr(shutil, "copyfile", copy_until_full)
    with pytest.raises(LabelwarpError, match=r"project: No space left on device\. Make room[^\n]{,40}$"):
        create_project(tmp_path / "project", {})
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["ph${seed}", "ph${", r"ph\${seed}"])
def test_a_path_is_never_taken_for_a_reference(tmp_path, name, monkeypatch):
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path / "site"))
    images = write_images(tmp_path / name, {"cat": 6, "dog": 6})
    create_project(project := tmp_path / "project", {"data.path": str(images), "backbone.name": "conv4"})
    assert read_resolved(project / "pipeline/resolved.yaml").data.path == f"../{name}"
    with Repo(str(project)) as repo:
        (download,) = repo.stage.collect(str(project / "dvc.yaml:download"))
        assert str(images) in [dependency.fs_path for dependency in download.deps]
