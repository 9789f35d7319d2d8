"""A project's requirements.txt, pinned to the labelwarp that is installed."""

import hashlib
import io
import json
import re
import zipfile
from base64 import urlsafe_b64encode
from importlib.metadata import Distribution, distribution
from pathlib import Path

from labelwarp.errors import LabelwarpError
from labelwarp.files import write_bytes, write_text
from labelwarp.project.layout import REQUIREMENTS, SHIPPED

# pyproject.toml packs the same paths into the wheel.
PACKED = (
    *(".dvc/config", ".dvc/.gitignore", ".dvcignore", "dvc.yaml", "params.yaml", "taxonomies"),
    *("pipeline/run", "pipeline/run.cmd", "pipeline/conf", "pipeline/stages", "pipeline/project"),
)
_WHEELS = Path("wheels")
_HEADING = "# labelwarp {}, as `labelwarp pin` found it installed. Every stage depends on this file."
_PINNED = re.compile(r"# labelwarp (\S+), as `labelwarp pin`")


def pin(project: Path, installed: Distribution | None = None) -> str:
    """Write the requirements, and return labelwarp's line. A local install is packed as a wheel."""
    installed = installed or distribution("labelwarp")
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    stale = set((project / _WHEELS).glob("labelwarp-*.whl"))
    if not origin:
        line = f"labelwarp=={installed.version}"
    elif origin["url"].startswith("file:"):
        wheel, content = _WHEELS / f"labelwarp-{installed.version}-py3-none-any.whl", _repacked(installed)
        write_bytes(project / wheel, content)
        stale.discard(project / wheel)
        line = f"./{wheel.as_posix()}  # sha256 {hashlib.sha256(content).hexdigest()}"
    else:
        control, url = origin.get("vcs_info"), origin["url"]
        fragments = [f"subdirectory={origin['subdirectory']}"] if "subdirectory" in origin else []
        if control:
            url = f"{control['vcs']}+{url}@{control['commit_id']}"
        elif digest := origin.get("archive_info", {}).get("hashes", {}).get("sha256"):
            fragments.append(f"sha256={digest}")
        line = f"labelwarp @ {url}#{'&'.join(fragments)}".removesuffix("#")
    file = project / REQUIREMENTS
    earlier = file.read_text(encoding="utf-8").splitlines() if file.exists() else []
    others = [each for each in earlier if not re.match(r"(# |\./wheels/)?labelwarp\b", each)]
    write_text(file, "\n".join([_HEADING.format(installed.version), line, *others, ""]))
    for wheel in stale:
        wheel.unlink()
    return line.partition("  #")[0]


def require_pinned_version(file: Path) -> None:
    """Refuse to run under another version than the pinned one, so that DVC's record is true."""
    pinned = _PINNED.search(file.read_text(encoding="utf-8")) if file.is_file() else None
    if pinned and pinned[1] != (version := distribution("labelwarp").version):
        raise LabelwarpError(
            f"This project uses labelwarp {pinned[1]}, and {version} is installed. "
            f"Run `pip install -r {file}`, or move the project to {version} with `labelwarp pin`."
        )


def files_under(path: Path) -> list[Path]:
    return [
        file
        for file in sorted([path, *path.rglob("*")])
        if file.is_file() and not {"__pycache__", "_template"} & set(file.relative_to(path).parts)
    ]


def _repacked(installed: Distribution) -> bytes:
    """The running code as a wheel. Building one would need a build backend, and perhaps the network."""
    package, info = Path(__file__).resolve().parents[1], f"labelwarp-{installed.version}.dist-info"
    members = {
        file.relative_to(package.parent).as_posix(): file.read_bytes() for file in files_under(package)
    }
    for file in (file for path in PACKED for file in files_under(SHIPPED / path)):
        members[f"labelwarp/_template/{file.relative_to(SHIPPED).as_posix()}"] = file.read_bytes()
    for name in ("METADATA", "WHEEL", "entry_points.txt", "licenses/LICENSE"):
        members[f"{info}/{name}"] = (installed.read_text(name) or "").encode()
    record = [
        f"{name},sha256={urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip('=')},{len(content)}"
        for name, content in members.items()
    ]
    members[f"{info}/RECORD"] = "\n".join([*record, f"{info}/RECORD,,\n"]).encode()
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as wheel:
        for name, content in members.items():
            entry = zipfile.ZipInfo(name)  # without a date, so that the same code gives the same bytes
            entry.external_attr = 0o644 << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()
