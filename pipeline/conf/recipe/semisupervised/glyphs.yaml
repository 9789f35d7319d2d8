# Pooling would lose the place of an accent.
backbone: {name: conv4}
