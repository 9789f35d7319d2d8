"""Prediction on ONNX Runtime. Nothing here imports torch."""

from labelwarp.model_file.classifier import Classifier
from labelwarp.model_file.predictions import Guess, Prediction

__all__ = ["Classifier", "Guess", "Prediction"]
