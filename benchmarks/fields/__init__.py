"""`fit` beside its peers on seven fields, five of which the encoders do not know."""
