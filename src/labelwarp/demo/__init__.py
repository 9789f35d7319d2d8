"""A static page that runs a model file in a browser."""
