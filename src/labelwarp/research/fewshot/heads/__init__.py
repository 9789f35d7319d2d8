"""Few-shot heads: differentiable classifiers fitted to the support set of each episode."""

from labelwarp.research.fewshot.heads.precision import Head
from labelwarp.research.fewshot.heads.proto import proto_head
from labelwarp.research.fewshot.heads.ridge import ridge_head
from labelwarp.research.fewshot.heads.svm import svm_head

HEADS: dict[str, Head] = {"proto": proto_head, "ridge": ridge_head, "svm": svm_head}

__all__ = ["HEADS", "Head"]
