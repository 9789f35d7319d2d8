"""Folders, label tables, taxonomies and frequencies, read into plain records. Nothing here imports torch."""
