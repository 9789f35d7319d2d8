"""What held-out labels say: groups, folds, out-of-fold predictions, selection, ranges, thresholds."""
