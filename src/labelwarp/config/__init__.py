"""Settings: their schema, their checks, and their composition from `params.yaml`."""
