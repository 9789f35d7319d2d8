"""Backbones, and the encoder that joins one to the warp."""
