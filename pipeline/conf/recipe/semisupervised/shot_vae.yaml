learner: {weight: 0.001}
