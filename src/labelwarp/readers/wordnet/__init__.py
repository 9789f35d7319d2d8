"""A first taxonomy for a list of class names, drafted from WordNet's nouns."""

from labelwarp.readers.wordnet.draft import draft_taxonomy

__all__ = ["draft_taxonomy"]
