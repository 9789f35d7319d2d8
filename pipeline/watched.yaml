# Written by the locate stage: the further paths that params.yaml names.
watched:
- params.yaml
- params.yaml
- params.yaml
- params.yaml
- params.yaml
- params.yaml
- params.yaml
- params.yaml
- params.yaml
- params.yaml
- params.yaml
- params.yaml
