"""The pictures of `reports/exhibits.json`. A task gives only those that it has."""

import base64
import io
import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from PIL import Image

from labelwarp.research.report.drawing import BLUE, GREY, ORANGE, as_png, legend_below, new_panel, short
from labelwarp.research.report.run import Run
from labelwarp.research.report.text import Block, Gallery, Picture, Section
from labelwarp.research.report.tree import accuracy_tree
from labelwarp.research.results import ClassVectors, Exhibits, Generated, Mistake
from labelwarp.taxonomy import Taxonomy

_MOST_NAMED_CLASSES = 12
_MOST_EXCLUSIONS = 2000
_LABEL_HEIGHT, _LETTER_WIDTH = 0.018, 0.0085  # as shares of the map of class vectors


def exhibit_sections(run: Run, exhibits: Exhibits, taxonomy: Taxonomy) -> list[Section]:
    exported = next((name for name in ("+W+T", "+T", run.tuned) if name in run.arms), "baseline")
    arm, sections = run.title(exported), []
    if classes := exhibits.get("classes"):
        note = (
            f"Accuracy of the exported classifier, {arm}, on held-out images. A node with several "
            "parents is drawn under the narrowest, and a node with one child is left out."
        )
        sections.append(Section("Accuracy across the taxonomy", [note, accuracy_tree(classes, taxonomy)]))
    if mistakes := exhibits.get("mistakes"):
        note = "That classifier's mistakes which lie furthest away in the taxonomy, the surest first."
        sections.append(Section("The worst mistakes", [note, _mistakes(mistakes)]))
    learned: list[Block] = []
    if counts := exhibits.get("counts"):
        maps = _embeddings(run, exhibits["embedding"], counts["classes"])
        learned += [Gallery([_counts(run, counts)], "wide"), Gallery(maps)]
    if vectors := exhibits.get("class_vectors"):
        learned.append(Gallery([_class_vectors(vectors, taxonomy)], "wide"))
    if generated := exhibits.get("generated"):
        learned.append(Gallery([_generated(generated)], "wide"))
    return [*sections, Section("What the network learned", learned)] if learned else sections


def _mistakes(mistakes: Sequence[Mistake]) -> Gallery:
    caption = "{truth}, taken for {predicted} ({probability:.0%} sure, distance {distance})"
    pictures = [
        Picture(f"mistake-{number:02}", caption.format(**mistake), base64.b64decode(mistake["image"]))
        for number, mistake in enumerate(mistakes, start=1)
    ]
    return Gallery(pictures, "small")


def _counts(run: Run, counts: dict[str, Any]) -> Picture:
    panel, order = new_panel(7, 3.6), np.argsort(-np.array(counts["true"]), kind="stable")
    places, true = np.arange(len(order)), np.array(counts["true"])[order]
    named = len(order) <= _MOST_NAMED_CLASSES
    if named:
        panel.bar(places, true, color="#dddddd", label="true")
        names = [short(counts["classes"][index]) for index in order]
        panel.set_xticks(places, names, rotation=35, ha="right", rotation_mode="anchor")
    else:
        panel.stairs(true, np.arange(len(order) + 1) - 0.5, fill=True, color="#dddddd", label="true")
        panel.set(xlabel="classes, largest first", xticks=[])
    arms, size = [name for name in run.arms if name in counts], 6 if named else 3
    for name, colour, marker, shift in zip(arms, (BLUE, ORANGE), "os", (-0.15, 0.15), strict=False):
        predicted, label = np.array(counts[name])[order], textwrap.fill(run.title(name), 32)
        panel.plot(places + shift, predicted, marker, ms=size, color=colour, label=label, clip_on=False)
    panel.set(ylabel="images", ylim=(0, None))
    panel.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    legend_below(panel, 3)
    return Picture(
        "counts", "How often each class was predicted, against how often it is true.", as_png(panel)
    )


def _map_panel(width: float, height: float) -> Axes:
    panel = new_panel(width, height)
    panel.set_axis_off()  # t-SNE's axes mean nothing
    return panel


def _embeddings(run: Run, embedding: dict[str, Any], classes: Sequence[str]) -> list[Picture]:
    named = len(classes) <= _MOST_NAMED_CLASSES
    if named:
        palette = matplotlib.colormaps["tab10" if len(classes) <= 10 else "Paired"](np.arange(len(classes)))
    else:
        palette = matplotlib.colormaps["turbo"](np.linspace(0, 1, len(classes)))
    pictures = []
    for number, name in enumerate((name for name in run.arms if name in embedding), start=1):
        panel = _map_panel(5.2, 4.6)
        x, y = np.transpose(embedding[name])
        panel.scatter(x, y, c=palette[embedding["labels"]], s=14, linewidths=0)
        if named:
            dots = [Line2D([], [], linestyle="", marker="o", color=colour) for colour in palette]
            names = [f" {short(name)}" for name in classes]  # a legend drops a name that starts with `_`
            columns = 2 if max(map(len, names)) > 12 else 4
            panel.figure.legend(dots, names, loc="outside lower center", ncols=columns, handletextpad=0)
        caption = f"{run.title(name)}: t-SNE of the features, coloured by true class."
        pictures.append(Picture(f"embedding-{number}", caption, as_png(panel)))
    return pictures


def _class_vectors(vectors: ClassVectors, taxonomy: Taxonomy) -> Picture:
    in_use, points = taxonomy.restricted_to(vectors["nodes"]), np.array(vectors["points"], float)
    points = (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-9)
    points = points[[vectors["nodes"].index(node) for node in in_use.nodes]]
    panel, relations = _map_panel(8.5, 8.5 if len(points) > 30 else 5), in_use.relations()
    caption = "t-SNE of the class vectors S, with leaves in blue. Arrows are implications"
    if relations.exclusion_count <= _MOST_EXCLUSIONS:
        lines = list(points[relations.all_exclusions()])
        panel.add_collection(LineCollection(lines, colors=ORANGE, linewidths=0.4, alpha=0.4))
        caption += ", and thin lines are exclusions."
    else:
        caption += f". The {relations.exclusion_count:,} exclusions are too many to draw."
    arrow = {"arrowstyle": "-|>", "color": GREY, "linewidth": 0.6, "mutation_scale": 8, "shrinkB": 3}
    for child, parent in points[relations.implications]:
        panel.annotate("", parent, child, arrowprops=arrow, zorder=2)
    heights = np.array([in_use.height(node) for node in in_use.nodes])
    panel.scatter(
        points[:, 0], points[:, 1], c=["black" if height else BLUE for height in heights], s=18, zorder=3
    )
    order = np.argsort(-heights, kind="stable")
    _name_points(panel, points[order], [short(in_use.nodes[index]) for index in order])
    panel.set(xlim=(-0.1, 1.1), ylim=(-0.03, 1.05))
    if (correlation := vectors["correlation"]) is not None:
        caption += (
            f" Distances between classes in S and in the tree have a rank correlation of {correlation:z.2f}."
        )
    else:
        caption += " S has not moved from its start, or the classes are flat, so it cannot follow the tree."
    return Picture("class-vectors", caption, as_png(panel))


def _name_points(panel: Axes, points: np.ndarray, names: Sequence[str]) -> None:
    """Label points of the unit square, leaving out a name that would cover an earlier one."""
    written: list[tuple[float, float, float]] = []
    box = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0.5}
    for (x, y), name in zip(points, names, strict=True):
        half = _LETTER_WIDTH * (len(name) + 2) / 2
        if all(abs(x - at) > half + other or abs(y - level) > _LABEL_HEIGHT for at, level, other in written):
            written.append((x, y, half))
            panel.annotate(
                name, (x, y), (0, 5), textcoords="offset points", ha="center", size=7.5, bbox=box, zorder=4
            )


def _generated(generated: Generated) -> Picture:
    sheet = np.asarray(Image.open(io.BytesIO(base64.b64decode(generated["image"]))))
    columns = len(generated["classes"])
    side = sheet.shape[1] // columns
    rows = ["image", "reconstruction", *(f"sample {row}" for row in range(1, len(sheet) // side - 1))]
    panel = new_panel(7, 1 + 0.56 * len(rows))
    panel.imshow(sheet, interpolation="nearest", extent=(-0.5, columns - 0.5, len(rows) - 0.5, -0.5))
    panel.set_xticks(
        range(columns), map(short, generated["classes"]), rotation=35, ha="right", rotation_mode="anchor"
    )
    panel.set_yticks(range(len(rows)), rows)
    panel.spines[:].set_visible(False)
    caption = "Reconstructions, and samples of each class. The samples of a row share one latent vector."
    return Picture("generated", caption, as_png(panel))
