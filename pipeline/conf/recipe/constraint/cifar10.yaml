labels: {imbalance: 1, per_class: 200}
backbone: {name: cnn}
