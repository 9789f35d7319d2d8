# Every label that you have is used.
labels: {fraction: 1.0, per_class: null}
backbone: {name: wrn, depth: 10, width: 2, stride: 2}
