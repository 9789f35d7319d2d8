"""What a measured difference allows us to say."""

import math
import statistics

from labelwarp.research.results import Difference, Result

FEW_IMAGES = 1000
ENOUGH_SEEDS = 3


def outcome(difference: Difference) -> str:
    if abs(difference["mean"]) <= difference["interval"]:
        return "made no clear difference"
    return "helped" if difference["mean"] > 0 else "hurt"


def paired(result: Result, pair: str, key: str) -> Difference | None:
    """A difference with its 95% interval: Student's over the seeds, or the run's own if there is one seed."""
    if key not in result["differences"].get(pair, {}):
        return None
    if "members" not in result:
        return result["differences"][pair][key]
    from scipy import stats

    gains = [member["differences"][pair][key]["mean"] for member in result["members"]]
    error = statistics.stdev(gains) / math.sqrt(len(gains))
    return {"mean": statistics.fmean(gains), "interval": float(stats.t.ppf(0.975, len(gains) - 1)) * error}
