"""The fit on real features, against the answers that release 0.2.0 gave for them (`expected.json`).

`features.safetensors` has the default encoders' int8 features, stored in float16, of 16 similar products from
the Grocery Store Dataset (Klasson, Zhang and Kjellström 2019; MIT licence). Each has 12 training photos and
then 5 test photos, drawn at random; `place` counts them.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from labelwarp import Taxonomy
from labelwarp.advice.label_errors import judge_labels
from labelwarp.heads.data import IGNORED, UNLABELLED, TrainingData
from labelwarp.taxonomy.classes import choose_classes
from labelwarp.taxonomy.frequencies import Frequencies
from labelwarp.validation.assessment import answer, assess
from labelwarp.validation.groups import with_groups
from labelwarp.validation.selection import fit_head

STORED = json.loads(Path(__file__).with_name("expected.json").read_text(encoding="utf-8"))
ARRAYS = load_file(Path(__file__).with_name("features.safetensors"))
TESTED = ARRAYS["place"] >= 12


def training_data(job):
    classes = choose_classes(
        STORED["classes"], Taxonomy.from_paths(path.split("/") for path in STORED["paths"])
    )
    others = np.where(job["pool"] & ~TESTED, UNLABELLED, IGNORED)
    data = TrainingData(
        features=ARRAYS["features"].astype(np.float32),
        labels=np.where(ARRAYS["place"] < job["shots"], ARRAYS["truth"], others),
        classes=classes,
        coarse=np.zeros((0, len(classes)), bool),
        texts={wording: ARRAYS[wording].astype(np.float32) for wording in STORED["wordings"]},
        frequencies=Frequencies.of_classes(10.0 + np.arange(len(classes)))
        if job.get("frequencies")
        else None,
    )
    return with_groups(data, np.full(len(TESTED), -1))


@pytest.mark.parametrize("job", STORED["jobs"].values(), ids=STORED["jobs"])
def test_the_answers_are_those_of_the_release(job):
    data, expected = training_data(job), job["answers"]
    fitted = fit_head(data, job.get("warp", "auto"))
    found = assess(fitted, np.where(TESTED, ARRAYS["truth"], -1), job.get("max_error"))
    likeliest, decisions = answer(fitted.head, found.rule, data.features[TESTED])

    assert (fitted.warp, found.test.balanced_accuracy) == (expected["warp"], expected["accuracy"])
    assert likeliest.tolist() == expected["likeliest"]
    probabilities = fitted.head.probabilities(data.features[TESTED]).max(axis=1)
    np.testing.assert_allclose(probabilities, expected["probability"], atol=0.03)
    if "max_error" in job:  # the release's rate was of all photos
        assert found.test.answers.answered > 80 and found.test.answers.wrong_of_answered < 15
    else:
        assert np.mean(decisions == expected["decisions"]) > 0.95
    # The release's range was as likely to be too low as too high.
    assert (found.estimate and list(found.estimate)) == pytest.approx(expected["estimate"], abs=2)
    gains = {name: gain and gain.points for name, gain in found.gains.items() if name != "hinges"}
    assert gains == pytest.approx(expected["gains"], abs=0.11)
    assert judge_labels(data).rows[:5].tolist() == expected["doubts"]
