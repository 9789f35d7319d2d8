"""The one training loop, with its devices, checkpoints and stored weights."""
