"""Where things lie. All but the first two are relative to the project, which is DVC's working directory."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
SHIPPED = _PACKAGE / "_template" if (_PACKAGE / "_template").is_dir() else _PACKAGE.parents[1]
"""The stages, Hydra's groups and the start of a project: a folder of the wheel, or else the checkout."""
GROUPS = SHIPPED / "pipeline/conf"

CODE = ("src/", "pipeline/stages", "pipeline/conf")
"""The starts of the paths of code among the dependencies in dvc.yaml."""
PARAMS = Path("params.yaml")
REQUIREMENTS = Path("requirements.txt")
RESOLVED = Path("pipeline/resolved.yaml")
WATCHED = Path("pipeline/watched.yaml")
LOCATED = Path("pipeline/located.txt")
MANIFEST = Path("data/manifest.json")
SPLIT = Path("data/split.safetensors")
TAXONOMY = Path("data/taxonomy.json")
MODELS = Path("models")
ENCODER = MODELS / "encoder.onnx"
CLASSIFIER = MODELS / "classifier.onnx"
REPORTS = Path("reports")
METRICS = REPORTS / "metrics.json"
COMPARISON = REPORTS / "comparison.json"
EXHIBITS = REPORTS / "exhibits.json"
INFERENCE_SPEED = REPORTS / "inference_speed.json"
RUN = REPORTS / "run.json"
PAGE = REPORTS / "report.html"
MARKDOWN = REPORTS / "report.md"
ARMS = REPORTS / "arms.csv"
FIGURES = REPORTS / "figures"
CURVES = REPORTS / "curves"
TIMINGS = REPORTS / "timings"
RESULTS = REPORTS / "results"
