"""Predictions as a DataFrame."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from labelwarp.images.decode import Damaged


def prediction_frame(
    outcomes: Sequence[Mapping[str, Any] | Damaged], columns: Sequence[str], given: object
) -> pd.DataFrame:
    """Make a row of each outcome, and join them to the DataFrame that was `given`, if it was one."""
    rows = [{"image": str(each.path)} if isinstance(each, Damaged) else dict(each) for each in outcomes]
    # A column of nothing but gaps keeps its type, so that tables of several calls can be joined.
    kinds = {name: float for name in columns if "probability" in name or name.startswith(("p_", "anomaly"))}
    found = pd.DataFrame(rows, columns=columns).astype(kinds | {"unlike_any_class": "boolean"})
    if isinstance(given, pd.Series | pd.DataFrame) and len(given) == len(found):
        found.index = given.index
    if not isinstance(given, pd.DataFrame):
        return found
    taken = {*given.columns, *given.index.names}

    def free(name: str) -> str:
        return free(f"predicted_{name}") if name in taken else name

    return pd.concat([given, found.drop(columns=[*taken & {"image"}]).rename(columns=free)], axis=1)
