"""Features whose classes resemble their relatives and their names, under noise with a few loud directions."""

from dataclasses import replace

import numpy as np
import pytest

from labelwarp import Taxonomy
from labelwarp.fitting.evidence import Evidence
from labelwarp.fitting.vectors import unit
from labelwarp.taxonomy.classes import choose_classes


class World:
    width, families, siblings = 96, 6, 4

    def __init__(self):
        rng = np.random.default_rng(0)
        self.count = self.families * self.siblings
        self.names = [f"class{label:02}" for label in range(self.count)]
        self.taxonomy = Taxonomy(
            [(name, f"family{label // self.siblings}") for label, name in enumerate(self.names)]
        )
        self.classes = choose_classes(self.names, self.taxonomy)
        families = rng.normal(size=(self.families, self.width)).repeat(self.siblings, axis=0)
        self.means = families + 0.7 * rng.normal(size=families.shape)
        self.text = 0.3 * unit(self.means + 1.6 * rng.normal(size=families.shape)).astype(np.float32)
        self._loud, self._common = rng.normal(size=(4, self.width)), 2 * rng.normal(size=self.width)
        self.test_truth = np.arange(self.count).repeat(40)
        self.test = self.draw(self.test_truth, seed=99)

    def draw(self, truth, seed):
        rng = np.random.default_rng(seed)
        noise = (
            1.7 * rng.normal(size=(len(truth), self.width))
            + 1.2 * rng.normal(size=(len(truth), 4)) @ self._loud
        )
        return unit(self._common + self.means[truth] + noise).astype(np.float32)

    def evidence(self, shots, pool=(), coarse=(), named=False, seed=0):
        """`pool` and `coarse` are the true classes of further images."""
        truth = np.arange(self.count).repeat(shots)
        labels = [self.names[label] for label in truth] + [None] * len(pool)
        labels += [f"family{label // self.siblings}" for label in coarse]
        features = self.draw(np.concatenate([truth, pool, coarse]).astype(int), seed)
        return replace(
            Evidence.of(features, labels, self.classes), texts={"name": self.text} if named else {}
        )

    def accuracy(self, head, shares=None):
        right = head.logits(self.test).argmax(axis=1) == self.test_truth
        return 100 * np.average(right, weights=None if shares is None else shares[self.test_truth])


@pytest.fixture(scope="session")
def world():
    return World()
