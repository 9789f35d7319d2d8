backbone: {name: conv4}
learner: {labelled_batch: 32, unlabelled_batch: 64}
