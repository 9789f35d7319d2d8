"""Write the reference in python.md from the docstrings: `python docs/reference.py`."""

import inspect
import pydoc
import re
import textwrap
from pathlib import Path
from typing import Any

from labelwarp import keywords

PAGE, MARK = Path(__file__).with_name("python.md"), "<!-- docs/reference.py writes all that follows -->\n"
KEYWORDS = keywords.options_of(keywords.FitKeywords)
# Each name, with the members that stay compatible.
IN_FULL = {
    "fit": "",
    "suggest": "",
    "doubts": "",
    "embed": "",
    "Classifier": "load predict stream probabilities evaluate with_support save",
    "WarpClassifier": "fit predict predict_proba score",
    **dict.fromkeys(
        ["Prediction", "Guess", "Evaluation", "Suggestion", "Doubt", "Damaged", "LabelwarpError"], ""
    ),
}
# Other pages describe these, and `help` has their parameters.
IN_BRIEF = {
    "Taxonomy": "load flat from_paths from_dict to_dict nodes leaves roots implications exclusions aliases "
    "parents children ancestors height index find match problems restricted_to shuffled",
    "TaxonomyPrior": "prototypes posterior posterior_from_relatives",
    "taxonomy.metrics.hierarchical_metrics": "",
    "taxonomy.metrics.class_distances": "",
    "taxonomy.metrics.violation_rates": "",
    "images.load_images": "",
    "WarpLayer": "forward set_anchors class_matrix set_class_matrix delta steps error_bound "
    "choose_steps frozen",
    "FrequencyConstraint": "forward batch_shares rescale",
    "warp.joint.full_warp": "",
    "warp.joint.rank_one_warp": "",
    "warp.nystrom.NystromMap": "forward set_landmarks",
}


def located(name: str) -> Any:
    return pydoc.locate(f"labelwarp.{name}")


def described(thing: Any) -> str:
    """The docstring as Markdown. The shared options are left to their own table."""
    text, *sections = re.split(r"\n\n(?=\w+:\n)", inspect.getdoc(thing) or "")
    blocks = [text]
    for section in sections:
        title, body = section.split(":\n", 1)
        body = textwrap.dedent(body)
        if title == "Example":
            blocks.append(f"```pycon\n{body}\n```")
        elif title == "Returns":
            blocks.append(f"Returns {body[0].lower()}{body[1:]}")
        else:
            entries = [each.split(": ", 1) for each in re.sub(r"\n +", " ", body).splitlines()]
            own = [
                (name, about) for name, about in entries if about != getattr(KEYWORDS.get(name), "help", None)
            ]
            blocks.append("\n".join(f"- `{name}`: {about}" for name, about in own))
    return "\n\n".join(blocks)


def call(thing: Any) -> str:
    """The parameters with their defaults. The shared options are shortened to one."""
    if inspect.isclass(thing) and "Args:" not in (thing.__doc__ or ""):
        return ""
    function = getattr(thing, "__func__", thing)
    parameters = inspect.signature(inspect.unwrap(function)).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name not in ("self", "cls")]
    return str(inspect.Signature(bare))


def reference() -> str:
    blocks = []
    for name, members in IN_FULL.items():
        blocks += [f"## `labelwarp.{name}`", f"`{name}{call(located(name))}`" * bool(call(located(name)))]
        blocks.append(described(located(name)))
        for member in members.split():
            method = getattr(located(name), member)
            blocks += [f"### `{member}{call(method)}`", described(method)]
    takers = {"fit": keywords.FitKeywords, "suggest, doubts": keywords.AdviceKeywords}
    takers |= {"embed": keywords.EmbeddingKeywords, "evaluate": keywords.ImageReading}
    blocks.append("## Options")
    rows = ["| Keyword | Also for | Meaning |", "|---|---|---|"]
    for name, option in KEYWORDS.items():
        also = ", ".join(
            taker for taker, kind in takers.items() if name in kind.__annotations__ and taker != "fit"
        )
        also = also.replace("suggest, doubts", "advice")
        default = "" if option.default is None else f"={option.default!r}"
        rows.append(f"| `{name}{default}` | {also} | {option.help} |")
    blocks += [
        "`fit` takes them all. Advice is `suggest` and `doubts`.",
        "\n".join(rows),
        "## Taxonomies and the papers",
    ]
    blocks.append("See [taxonomies](taxonomies.md) and [the layer](layer.md). `help` gives the parameters.")
    rows = ["| Name | What it is | Members |", "|---|---|---|"]
    for name, members in IN_BRIEF.items():
        summary = (inspect.getdoc(located(name)) or "").split("\n\n")[0].replace("\n", " ")
        rows.append(
            f"| `labelwarp.{name}` | {summary} | {', '.join(f'`{each}`' for each in members.split())} |"
        )
    return "\n\n".join(filter(None, [*blocks, "\n".join(rows)])) + "\n"


def page() -> str:
    return PAGE.read_text(encoding="utf-8").split(MARK)[0] + MARK + "\n" + reference()


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
