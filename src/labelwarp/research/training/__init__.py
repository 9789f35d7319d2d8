"""The one training loop, with its devices, processes, checkpoints and stored weights."""
