"""One plain sentence for each method, decided by its paired interval."""

from labelwarp.report.arms import shots_of
from labelwarp.report.text import Result, shots_title, signed

_FEW_IMAGES = 1000
_QUESTIONS = {
    "+W - baseline": "The warping layer (+W)",
    "+T - baseline": "The taxonomy prior (+T)",
    "+W+T - +T": "Adding the warp to the prior (+W+T against +T)",
    "+W - whitening": "Keeping the warp's hinges (+W against plain whitening in the same network)",
    "+T - shuffled": "The right taxonomy (+T against a shuffled one)",
}


def outcome(difference: dict[str, float]) -> str:
    if abs(difference["mean"]) <= difference["interval"]:
        return "made no clear difference"
    return "helped" if difference["mean"] > 0 else "hurt"


def verdicts(result: Result) -> list[str]:
    sentences = []
    for pair, subject in _QUESTIONS.items():
        if gains := result["differences"].get(pair):
            clauses = (
                f"{outcome(gains[key])} at {shots_title(key)} ({signed(gains[key])})"
                for key in shots_of(result)
            )
            sentences.append(f"{subject} {' and '.join(clauses)}.")
    arms = result["arms"]
    if "+W" not in arms:
        sentences.append("The warping layer (+W) was switched off.")
    elif arms["+T"]["strength"] != arms["+W+T"]["strength"]:
        plain, warped = (
            " / ".join(f"{value:g}" for value in arms[name]["strength"].values()) for name in ("+T", "+W+T")
        )
        sentences.append(
            f"Validation gave the prior the strength {plain} in +T and {warped} in +W+T. "
            "A difference between those arms can come from that, and not from the warp."
        )
    if not result["protocol"]["taxonomy"]["implications"]:
        sentences.append("There was no taxonomy: the classes were flat, so +T had nothing to use.")
    images = result["protocol"]["images"][result["settings"]["evaluate"]["part"]]
    if images < _FEW_IMAGES:
        sentences.append(
            f"All episodes come from {images} images, and the intervals do not cover the choice of those "
            "images. Take these verdicts as rough."
        )
    if result["settings"]["dataset"] == "glyphs":
        sentences.append(
            "`glyphs` is synthetic. It shows the pipeline working, and is no evidence for a method."
        )
    return sentences
