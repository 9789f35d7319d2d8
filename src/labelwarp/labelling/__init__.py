"""The labelling page: its table of answers, the model that learns from them, and the server."""
