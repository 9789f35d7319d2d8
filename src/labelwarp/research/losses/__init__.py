"""The losses of learning from partly labelled images, as functions of tensors."""

from labelwarp.research.losses.frequencies import FrequencyConstraint

__all__ = ["FrequencyConstraint"]
