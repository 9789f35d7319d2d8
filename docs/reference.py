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
CALLS = {
    "fit": "",
    "suggest": "",
    "doubts": "",
    "discover": "",
    "embed": "",
    "write_demo": "",
    "Classifier": "load predict predict_frame sort_into explain count stream probabilities "
    "evaluate with_support save",
    "WarpClassifier": "fit predict predict_proba score",
}
RECORDS = (
    "Prediction",
    "Guess",
    "Evaluation",
    "Count",
    "Suggestion",
    "Doubt",
    "Discovery",
    "Damaged",
    "LabelwarpError",
)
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


def sections(thing: Any) -> dict[str, str]:
    """The parts of a docstring by their titles. Its opening text has the title ""."""
    text, *others = re.split(r"\n\n(?=\w+:\n)", inspect.getdoc(thing) or "")
    return {"": text} | dict(other.split(":\n", 1) for other in others)


def entries(section: str) -> list[str]:
    """A section's names with their meanings, but for the shared options and mere cross-references."""
    pairs = (each.split(": ", 1) for each in re.sub(r"\n +", " ", textwrap.dedent(section)).splitlines())
    return [
        f"`{name}`: {about}"
        for name, about in pairs
        if about != getattr(KEYWORDS.get(name), "help", None)
        and not re.search(r"(?i)as for `|likewise", about)
    ]


def signature(function: Any) -> str:
    """The parameters with their defaults, and the shared options as one."""
    parameters = inspect.signature(inspect.unwrap(function)).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return str(inspect.Signature(bare))


def described(name: str, thing: Any, *, briefly: bool = False) -> list[str]:
    parts = sections(thing)
    title = f"`{name}{signature(thing)}`" if "Args" in parts else f"`{name}`"
    returns = " ".join(parts.get("Returns", "").split())
    text = f"**{title}** {parts['']}"
    if briefly:
        return [text]
    text += f" Returns {returns[0].lower()}{returns[1:]}" if returns else ""
    listed = entries(parts.get("Args", "")) + entries(parts.get("Attributes", ""))
    return [text, "\n".join(f"- {entry}" for entry in listed)]


def names(many: Any) -> str:
    return ", ".join(f"`{each}`" for each in many)


def reference() -> str:
    blocks = ["## Functions"]
    for name, members in CALLS.items():
        blocks += [f"## {name}" * bool(members), *described(f"labelwarp.{name}", located(name))]
        for member in members.split():
            briefly = name == "WarpClassifier" and member != "fit"  # as in scikit-learn
            blocks += described(member, getattr(located(name), member), briefly=briefly)
    reading = keywords.options_of(keywords.Reading)
    options = [f"- `{name}`: {option.help}" for name, option in KEYWORDS.items() if name not in reading]
    fit_only = KEYWORDS.keys() - keywords.options_of(keywords.AdviceKeywords).keys()
    blocks += [
        "## Options",
        "`fit` takes these, and the [reading options](inputs.md). `evaluate` takes those that read images.\n"
        f"`suggest` and `doubts` take all but {names(sorted(fit_only))}.\n"
        f"`embed` takes {names(keywords.EmbeddingKeywords.__annotations__)}.",
        "\n".join(options),
        "## Records",
        *(block for name in RECORDS for block in described(f"labelwarp.{name}", located(name))),
        "## Taxonomies and the papers",
        "[Taxonomies](taxonomies.md) and [the layer](layer.md) describe these.",
        "\n".join(
            f"- `labelwarp.{name}`" + f": {names(members.split())}" * bool(members)
            for name, members in IN_BRIEF.items()
        ),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def page() -> str:
    return PAGE.read_text(encoding="utf-8").split(MARK)[0] + MARK + "\n" + reference()


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
