import ast
from functools import cache

import networkx as nx
import pytest

# Each may import only those after it.
ORDER = [
    *("__init__", "__main__", "cli", "project", "research", "labelling", "demo", "advice", "main_job"),
    *(
        "warp_classifier",
        "report",
        "steps",
        "fit_options",
        "encoders",
        "model_file",
        "keywords",
        "validation",
        "heads",
    ),
    *("readers", "warp", "taxonomy", "images"),
    *("cache", "downloads", "progress", "timing", "threads", "locks", "files", "cells", "rows", "errors"),
]
MAIN_JOB = set(ORDER[ORDER.index("labelling") :])
# `Taxonomy.load` was released as a method, and imports its reader when it is called.
RELEASED = [("labelwarp.taxonomy.graph", "labelwarp.readers.taxonomy")]


@cache
def imports(root):
    """Every import in the source, those inside functions and for type checking too."""
    files = {
        ".".join(file.relative_to(root / "src").with_suffix("").parts).removesuffix(".__init__"): file
        for file in (root / "src/labelwarp").rglob("*.py")
    }
    graph = nx.DiGraph()
    for module, file in files.items():
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                inner = (f"{node.module}.{name.name}" for name in node.names)
                graph.add_edges_from((module, name if name in files else node.module) for name in inner)
            elif isinstance(node, ast.Import):
                graph.add_edges_from((module, name.name) for name in node.names)
    graph.remove_edges_from(RELEASED)
    return graph


def package(module):
    if module == "labelwarp.encoders.cache":  # it knows no encoder, and prediction reads it too
        return "cache"
    return [*module.split("."), "__init__"][1]


def test_imports_point_down(root):
    ours = [(user, used) for user, used in imports(root).edges if used.split(".")[0] == "labelwarp"]
    assert ("labelwarp.main_job", "labelwarp.validation.selection") in ours
    assert [edge for edge in ours if ORDER.index(package(edge[1])) < ORDER.index(package(edge[0]))] == []
    assert {package(used) for user, used in ours if package(user) == "warp"} == {"warp", "taxonomy", "errors"}


def test_no_files_form_a_circle(root):
    assert next(nx.simple_cycles(imports(root)), None) is None


@pytest.mark.parametrize(
    ("libraries", "forbidden_in"),
    [({"hydra", "omegaconf", "dvc"}, MAIN_JOB), ({"torch"}, {"taxonomy", "images", "readers", "report"})],
)
def test_heavy_libraries_stay_where_they_are_needed(root, libraries, forbidden_in):
    users = {package(user) for user, used in imports(root).edges if used.split(".")[0] in libraries}
    assert users and users.isdisjoint(forbidden_in)
