"""What every task records of a run beside its settings."""

from labelwarp.research.results import SharedProtocol
from labelwarp.research.training.weights import Weights
from labelwarp.taxonomy import Taxonomy


def shared_protocol(tuned: Weights, taxonomy: Taxonomy) -> SharedProtocol:
    warp = tuned.description.get("warp", {})
    return {
        "taxonomy": {"nodes": len(taxonomy.nodes), "implications": len(taxonomy.implications)},
        "delta": warp.get("delta"),
        "solver_steps": warp.get("steps"),
        "compiled": tuned.description["compiled"],
        "bfloat16": tuned.description.get("bfloat16", False),
        "backbone_moved": tuned.description.get("backbone_moved", 0.0),
    }
