# Every label that you have is used.
labels: {fraction: 1.0}
