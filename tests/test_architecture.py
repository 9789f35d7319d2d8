import ast

LAYERS = [
    {"__init__", "__main__"},
    {"cli"},
    {"project"},
    {"tasks", "export", "report"},
    {"training", "losses", "networks", "data", "warp", "inference"},
    {"taxonomy", "images", "config"},
    {"downloads", "timing", "locks", "files", "rows", "errors"},
]
WITHOUT_TORCH = {"taxonomy", "images", "config", "inference", "report"}


def imports(root):
    """(importing package, imported module) for every import in the source."""
    source = root / "src/labelwarp"
    for file in source.rglob("*.py"):
        package = file.relative_to(source).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                yield package, node.module
            elif isinstance(node, ast.Import):
                yield from ((package, name.name) for name in node.names)


def test_imports_point_down(root):
    depth = {package: depth for depth, layer in enumerate(LAYERS) for package in layer}
    ours = {
        (package, module.split(".")[1])
        for package, module in imports(root)
        if module.startswith("labelwarp.")
    }
    assert ("tasks", "training") in ours
    assert {(package, used) for package, used in ours if depth[used] < depth[package]} == set()


def test_prediction_and_its_parts_need_no_torch(root):
    users = {package for package, module in imports(root) if module.split(".")[0] == "torch"}
    assert "warp" in users
    assert users & WITHOUT_TORCH == set()
