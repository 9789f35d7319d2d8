"""The losses of learning from partly labelled images, as functions of tensors."""

from labelwarp.losses.frequencies import FrequencyConstraint

__all__ = ["FrequencyConstraint"]
