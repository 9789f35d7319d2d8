"""Classes and the logic between them: the graph, its metrics and the prior (+T)."""

from labelwarp.taxonomy.graph import Taxonomy
from labelwarp.taxonomy.prior import TaxonomyPrior
from labelwarp.taxonomy.relations import ExclusionGroup, Relations

__all__ = ["ExclusionGroup", "Relations", "Taxonomy", "TaxonomyPrior"]
