# Appendix C.2. Strokes bend, but they do not change colour.
labels: {imbalance: 1}
augment: {noise: 0.3}
distort: {elastic: 0.06, jitter: 0, cutout: 0}
