"""The classifiers of features. Arrays in, arrays out; `base.py` says what a head must do."""

HEADS = [
    "labelwarp.heads.prototype.estimator:PrototypeEstimator",
]
"""The estimators that a fit tries. A later one is chosen only if it clearly beats those before it."""
