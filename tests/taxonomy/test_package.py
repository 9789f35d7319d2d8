import ast
from graphlib import TopologicalSorter


def test_the_package_has_no_circle_and_reaches_the_readers_only_to_load(root):
    imports = {
        f"labelwarp.taxonomy.{file.stem}": {
            node.module for node in ast.walk(ast.parse(file.read_bytes())) if isinstance(node, ast.ImportFrom)
        }
        for file in (root / "src/labelwarp/taxonomy").glob("*.py")
    }
    TopologicalSorter(imports).prepare()
    readers = {name for name, used in imports.items() if any(".readers" in module for module in used)}
    assert readers == {"labelwarp.taxonomy.graph"}
