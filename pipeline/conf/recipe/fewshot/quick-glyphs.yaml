# Longer training gets nearly every episode right, which leaves the arms nothing to differ by.
pretrain: {steps: 60, validate_every: 20}
