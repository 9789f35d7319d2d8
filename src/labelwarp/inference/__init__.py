"""Prediction on ONNX Runtime. Nothing here imports torch."""

from labelwarp.inference.classifier import Classifier
from labelwarp.inference.predictions import Guess, Prediction

__all__ = ["Classifier", "Guess", "Prediction"]
