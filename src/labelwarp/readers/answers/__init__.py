"""The labelling page's answers: its table, its journal, and how they lie on top of a folder's labels."""
