backbone: {name: wrn, depth: 10, width: 1, stride: 2}
learner: {labelled_batch: 32}
