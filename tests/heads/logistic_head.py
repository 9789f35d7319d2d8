"""A head of the least effort. The tests show that this file and one line of `HEADS` are all that it takes."""

from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression

from labelwarp.heads.base import Estimator, Head
from labelwarp.rows import unit


@dataclass(frozen=True, eq=False, kw_only=True)
class LogisticHead(Head):
    weights: np.ndarray
    bias: np.ndarray
    usual: np.ndarray  # the direction of the mean feature

    def logits(self, features):
        return features @ self.weights.T + self.bias + self.log_prior

    def in_distribution(self, features):
        return unit(features) @ self.usual

    def write(self, graph, features):
        weights, bias = (
            graph.constant("weights", self.weights),
            graph.constant("bias", self.bias + self.log_prior),
        )
        cosines = graph.apply("MatMul", graph.unit(features), graph.constant("usual", self.usual))
        return graph.apply("Gemm", features, weights, bias, transB=1), cosines


@dataclass(frozen=True, kw_only=True)
class LogisticEstimator(Estimator):
    inverse_penalty: float = 100.0

    name = "logistic"

    def search_space(self):
        return {"inverse_penalty": [[1e3, 1e4], [10.0]]}

    def fit(self, data):
        features, labels = data.features[data.labelled], data.labels[data.labelled]
        model = LogisticRegression(C=self.inverse_penalty, class_weight="balanced", max_iter=1000)
        seen = model.fit(features, labels).classes_[-len(model.coef_) :]  # two classes share one row
        weights, bias = np.zeros((len(data.classes), features.shape[1])), np.where(data.shots, 0.0, -20.0)
        weights[seen], bias[seen] = model.coef_, model.intercept_
        weights, bias = ((self.logit_scale * each).astype(np.float32) for each in (weights, bias))
        return LogisticHead(
            weights=weights, bias=bias, usual=unit(features.mean(0)), log_prior=data.log_prior
        )
