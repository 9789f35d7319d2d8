"""The taxonomy as a tree in which every class appears once, with the accuracy below each node."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from labelwarp.research.report.text import Branch
from labelwarp.research.results import ClassScore
from labelwarp.taxonomy import Taxonomy

_DEEPEST = 12  # a page has no room for more indentation
_MOST_UNFOLDED = 200

_Placed = tuple[list[str], Branch]  # a class, with the way down to it


def accuracy_tree(classes: Sequence[ClassScore], taxonomy: Taxonomy) -> Branch:
    @cache
    def parent(node: str) -> str | None:
        return min(taxonomy.parents(node), key=taxonomy.height, default=None)

    def path(node: str | None) -> list[str]:
        upwards = []
        while node is not None:
            upwards.append(node)
            node = parent(node)
        return upwards[::-1]

    placed = [
        (path(found["node"]), Branch(found["name"], found["images"], found["right"])) for found in classes
    ]
    tree = _branch("all classes", placed, 0, _DEEPEST)
    _unfold(tree)
    return tree


def _branch(name: str, placed: Sequence[_Placed], level: int, room: int) -> Branch:
    """Nest classes whose paths agree before `level`. Classes come before groups, the weakest first."""
    if len(placed) == 1:
        return placed[0][1]
    while len(shared := {tuple(path[level : level + 1]) for path, _ in placed}) == 1 and () not in shared:
        name, level = placed[0][0][level], level + 1
    children, groups = [], defaultdict(list)
    for path, leaf in placed:
        if room and level < len(path):
            groups[path[level]].append((path, leaf))
        else:
            children.append(leaf)
    children += [_branch(node, group, level + 1, room - 1) for node, group in groups.items()]
    children.sort(key=lambda child: (bool(child.children), child.right / max(1, child.images)))
    return Branch(
        name, sum(child.images for child in children), sum(child.right for child in children), children
    )


def _unfold(tree: Branch) -> None:
    """Open branches from the top, while the tree stays short enough to read."""
    shown, waiting = 0, [tree]
    for branch in waiting:
        if branch.children and shown + len(branch.children) <= _MOST_UNFOLDED:
            branch.unfolded = True
            shown += len(branch.children)
            waiting += branch.children
