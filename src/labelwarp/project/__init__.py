"""A labelwarp project on disk: its files, its studies and its published results."""
