learner: {weight: 0.0001}
