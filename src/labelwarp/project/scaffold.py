"""`labelwarp init`: a ready project, with Git, DVC and a first commit."""

import shutil
import statistics
import sys
import uuid
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from PIL import Image
from ruamel.yaml import YAML

from labelwarp.errors import LabelwarpError, choose
from labelwarp.files import write_text
from labelwarp.project.class_taxonomy import class_taxonomy
from labelwarp.project.compose import compose_settings, read_mapping, write_resolved
from labelwarp.project.tools import output_of
from labelwarp.project.workspace import GROUPS, PARAMS, RESOLVED
from labelwarp.readers.listing import Listing, list_labelled
from labelwarp.readers.taxonomy import side_files
from labelwarp.research.fewshot.split import common_threshold
from labelwarp.research.settings import BackboneSettings, TaxonomySettings

# pyproject.toml packs the same paths into the wheel.
TEMPLATE = (
    *(".dvc/config", ".dvc/.gitignore", ".dvcignore", ".gitignore", "dvc.yaml", "params.yaml"),
    *("pipeline/run.py", "pipeline/conf", "pipeline/stages", "taxonomies"),
    *("data/.gitignore", "data/local/.gitkeep", "models/.gitignore", "reports/.gitignore"),
)
_PACKAGE = Path(__file__).resolve().parents[1]
_DINOV2, _RESNET = "facebook/dinov2-small", "timm/resnet18.a1_in1k"
_OWN = Path("taxonomies/own")
_SAMPLED_IMAGES = 50
_SMALL_INPUT, _PHOTO_INPUT = 112, 224
_LARGEST_GLYPH = 64


def create_project(
    folder: Path, images: Path | None, taxonomy: TaxonomySettings | None, backbone: str | None
) -> dict[str, Any]:
    """Check the inputs, then make the whole project or nothing. Returns what was set in params.yaml."""
    folder = folder.resolve()
    _require_room(folder)
    params: dict[str, Any] = {} if backbone is None else {"backbone.name": _checked_backbone(backbone)}
    if images is not None:
        if folder.is_relative_to(images.resolve()):
            raise LabelwarpError(f"{folder} lies inside the images. Make the project beside them.")
        listing = list_labelled(images)
        _check_classes(listing, taxonomy)
        model = suggest_model(listing.paths, params.get("backbone.name"))
        params = {"dataset": "folder", "data.path": str(images.resolve()), **model}

    existed = folder.exists()
    draft = folder / f".{uuid.uuid4().hex[:8]}.partial"
    try:
        _copy_template(draft)
        if taxonomy is not None:
            params |= _copy_taxonomy(taxonomy, draft)
        _edit_params(draft / PARAMS, params)
        write_resolved(draft / RESOLVED, compose_settings(read_mapping(draft / PARAMS), draft / GROUPS))
        write_text(draft / ".interpreter", sys.executable + "\n")
        _commit(draft)
        for entry in draft.iterdir():
            entry.rename(folder / entry.name)
    except OSError as error:
        raise LabelwarpError(
            f"Could not make the project {folder}: {error.strerror}. Make room, or name another folder."
        ) from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        if not existed and folder.exists() and not any(folder.iterdir()):
            folder.rmdir()
    return params


def _require_room(folder: Path) -> None:
    """Hidden entries of other tools, such as `.venv`, may be there."""
    ours = {".git", ".interpreter", *(Path(path).parts[0] for path in TEMPLATE)}
    if folder.is_file() or any(entry.name in ours or entry.name[0] != "." for entry in folder.glob("*")):
        raise LabelwarpError(f"{folder} exists and is not an empty folder. Name a new one.")


def _checked_backbone(name: str) -> str:
    if (Path(name) / "config.json").is_file():
        return Path(name).resolve().as_posix()
    if not BackboneSettings(name).pretrained:
        from labelwarp.research.networks.backbone import NETWORKS

        choose(NETWORKS, name, "backbone (a pretrained one has a slash in its name):")
    return name


def _check_classes(listing: Listing, taxonomy: TaxonomySettings | None) -> None:
    labels = zip(listing.labels, listing.parts, strict=True)
    common_threshold(Counter(label for label, part in labels if label is not None and part != "test"))
    if taxonomy is not None:
        # A contradiction is a warning here: the pipeline stops on it, where a setting can allow it.
        classes = sorted({label for label in listing.labels if label is not None})
        class_taxonomy(classes, replace(taxonomy, allow_contradictions=True))


def suggest_model(paths: Sequence[Path], backbone: str | None) -> dict[str, Any]:
    """Photos get a frozen pretrained backbone. Small grey images, such as characters, get Conv4."""
    sides, colour = [], False
    for path in paths[:: max(1, len(paths) // _SAMPLED_IMAGES)]:
        try:
            with Image.open(path) as image:
                sides.append(min(image.size))
                image.thumbnail((16, 16))
                colour |= image.convert("RGB").convert("HSV").getchannel("S").getbbox() is not None
        except (OSError, ValueError, Image.DecompressionBombError):
            continue  # the download stage lists every damaged file at once
    side = max(16, round(statistics.median(sides))) if sides else _PHOTO_INPUT

    photos = colour or side > _LARGEST_GLYPH
    if backbone is None:
        backbone = (_DINOV2 if find_spec("transformers") else _RESNET) if photos else "conv4"
    if not BackboneSettings(backbone).pretrained:
        # A mirrored photo shows the same thing; a mirrored character may not.
        return {
            "backbone.name": backbone,
            "data.image_size": min(side, _LARGEST_GLYPH),
            "augment.flip": photos,
        }
    input_size = _SMALL_INPUT if side <= _SMALL_INPUT else _PHOTO_INPUT
    return {
        "backbone.name": backbone,
        "backbone.input_size": input_size,
        "data.image_size": min(side, input_size),
    }


def _copy(source: Path, destination: Path) -> None:
    """File by file, so that the first fault ends it; `copytree` would go on, and list them all."""
    if source.is_dir():
        for entry in source.iterdir():
            if entry.name not in ("__pycache__", "_template"):
                _copy(entry, destination / entry.name)
    else:
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, destination)


def _copy_template(project: Path) -> None:
    packed = _PACKAGE / "_template"
    root = packed if packed.is_dir() else _PACKAGE.parents[1]
    for path in TEMPLATE:
        _copy(root / path, project / path)
    # With its own copy of the code, a project reruns exactly the stages that an edit reaches.
    _copy(_PACKAGE, project / "src" / "labelwarp")


def _copy_taxonomy(settings: TaxonomySettings, project: Path) -> dict[str, Any]:
    """Bring the taxonomy's files under Git, and return the settings that name them."""
    copies: dict[str, Any] = {}
    for key in ("path", "names", "aliases"):
        if file := getattr(settings, key):
            copies[key] = (_OWN / Path(file).name).as_posix()
            _copy(Path(file), project / copies[key])
    for file in side_files(Path(settings.path)):
        _copy(file, project / _OWN / file.name)
    return {f"taxonomy.{key}": value for key, value in asdict(replace(settings, **copies)).items() if value}


def _edit_params(path: Path, values: Mapping[str, Any]) -> None:
    yaml = YAML()  # keeps the comments
    yaml.width = 4096
    yaml.representer.add_representer(
        type(None), lambda self, _: self.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    params = yaml.load(path)
    for key, value in values.items():
        section, _, name = key.rpartition(".")
        (params.setdefault(section, {}) if section else params)[name] = value
    yaml.dump(params, path)


def _commit(project: Path) -> None:
    output_of("git", "init", "--quiet", folder=project)
    output_of("git", "add", "--all", folder=project)
    known = output_of("git", "config", "--default", "", "user.email", folder=project)
    identity = () if known else ("-c", "user.name=labelwarp", "-c", "user.email=labelwarp@localhost")
    output_of("git", *identity, "commit", "--quiet", "--message", "Start a labelwarp project", folder=project)
