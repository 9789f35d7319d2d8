"""The classifier heads of format version 1."""
