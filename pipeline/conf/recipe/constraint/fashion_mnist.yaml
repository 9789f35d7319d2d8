labels: {imbalance: 1}
augment: {noise: 0.3}
distort: {rotation: 10, stretch: 0.1, shift: 0.07, jitter: 0.4}
