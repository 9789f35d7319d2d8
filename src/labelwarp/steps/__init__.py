"""The steps of the main job that join encoders, heads and the model file. Each returns a record."""
