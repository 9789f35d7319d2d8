# A step of the CNN costs many times one of the perceptron, so it is narrower.
backbone: {width: 1}
