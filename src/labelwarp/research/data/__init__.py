"""Data sets, and how they are split, sampled and augmented."""
