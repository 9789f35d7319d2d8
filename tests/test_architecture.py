import ast

# Each may import only those after it, so there is no cycle.
ORDER = [
    *("__init__", "__main__", "cli", "project", "tasks", "export", "report"),
    *("training", "networks", "data", "losses", "warp", "inference"),
    *("config", "images", "taxonomy", "downloads", "timing", "locks", "files", "rows", "errors"),
]
WITHOUT_TORCH = {"taxonomy", "images", "config", "inference", "report"}


def imports(root):
    """(importing package, imported module) for every import in the source."""
    source = root / "src/labelwarp"
    for file in source.rglob("*.py"):
        package = file.relative_to(source).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                yield from ((package, f"{node.module}.{name.name}") for name in node.names)
            elif isinstance(node, ast.Import):
                yield from ((package, name.name) for name in node.names)


def test_imports_point_down(root):
    ours = {
        (package, module.split(".")[1])
        for package, module in imports(root)
        if module.startswith("labelwarp.")
    }
    assert ("tasks", "training") in ours
    assert {(package, used) for package, used in ours if ORDER.index(used) < ORDER.index(package)} == set()
    assert {used for package, used in ours if package == "warp"} == {"warp", "taxonomy", "errors"}


def test_prediction_and_its_parts_need_no_torch(root):
    users = {package for package, module in imports(root) if module.split(".")[0] == "torch"}
    assert "warp" in users
    assert users & WITHOUT_TORCH == set()
