"""A study's runs as one result, with the mean and the spread over seeds."""

import statistics
from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any

from labelwarp.research.results import Measured, Result

_OF_EACH_MEMBER = ("protocol", "kept_steps", "arms", "differences", "minutes", "curves", "commit", "hardware")
_IN_NO_TABLE = ("format_version", "versions", "stage_seconds", "delta_sweep")


def gather_study(runs: Mapping[str, Sequence[Result]]) -> Result:
    """Shaped like the result of one run, that of the first variant; several are kept under `variants`."""
    variants = {name: _over_seeds(seeds) for name, seeds in runs.items()}
    first = next(iter(variants.values()))
    if len(variants) == 1:
        return first
    brief = {name: _only(variant, variant.keys() - _IN_NO_TABLE) for name, variant in variants.items()}
    return {**first, "variants": brief}


def _over_seeds(runs: Sequence[Result]) -> Result:
    if len(runs) == 1:
        return runs[0]
    measured = [Measured(arms=run["arms"], differences=run["differences"]) for run in runs]
    means: Measured = _combine(measured, statistics.fmean)
    minutes = [run["minutes"] for run in runs if run["minutes"] is not None]
    return {
        **runs[0],
        **means,
        "minutes": round(sum(minutes), 1) if len(minutes) == len(runs) else None,
        "seeds": [run["settings"]["seed"] for run in runs],
        "seed_spread": _combine(measured, statistics.stdev),
        "members": [_only(run, _OF_EACH_MEMBER) for run in runs],
    }


def _only(result: Result, keys: Container[str]) -> Any:
    return {key: value for key, value in result.items() if key in keys}


def _combine(trees: Sequence[Any], statistic: Callable[[Sequence[float]], float]) -> Any:
    """The statistic of each number that all the trees have."""
    if isinstance(trees[0], dict):
        shared = [key for key in trees[0] if all(tree.get(key) is not None for tree in trees)]
        return {key: _combine([tree[key] for tree in trees], statistic) for key in shared}
    return round(statistic(trees), 4)
