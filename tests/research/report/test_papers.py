import pytest

from labelwarp.project.publishing import read_results
from labelwarp.research.report.kinds import overview_table, run_of, variants_of

MNIST = {"dataset": "mnist", "learner.name": "supervised"}


def paper_cells(result):
    header, (row,) = overview_table({"run": run_of(result)})
    return [cell for title, cell in zip(header, row, strict=True) if title.startswith("Paper")]


@pytest.mark.parametrize(
    ("settings", "arm", "labels", "cells"),
    [
        ({"dataset": "cifar100"}, "+W", 4000, ["49.40", "51.80"]),
        ({"dataset": "cifar100"}, "+W+Q", 4000, ["49.40"]),
        ({"dataset": "cifar100", "warp.share_with_decoder": False}, "+W", 4000, ["49.40"]),
        ({"dataset": "cifar100", "labels.unlabelled_images": 4000}, "+W", 4000, []),
        ({"dataset": "cifar100"}, "+W", 400, []),
        ({"dataset": "cifar100", "evaluate.part": "validation"}, "+W", 4000, []),
        ({"dataset": "mini_imagenet", "learner.name": "shot_vae"}, "+W", 10000, ["63.02", "63.89"]),
        (MNIST, "+Q", 50, ["64.07", "97.65"]),
        (MNIST | {"constraint.noise": 0.3}, "+Q", 30, ["53.52", "82.12"]),
        (MNIST | {"constraint.reconstruction_weight": 0}, "+Q", 30, ["53.52", "78.39"]),
        (MNIST | {"constraint.target": "batch_oracle"}, "+Q", 100, ["73.24", "98.67"]),
        (MNIST | {"dataset": "fashion_mnist"}, "+Q", 50, ["55.72"]),  # the paper has only the oracle here
        (MNIST | {"learner.name": "consistency"}, "+Q", 50, []),
        (MNIST | {"labels.imbalance": 10}, "+Q", 50, []),
    ],
)
def test_only_a_papers_figure_for_the_same_setting_is_shown(run_with, settings, arm, labels, cells):
    result = run_with(settings)
    result["arms"][arm] = result["arms"].pop("+W+Q")
    result["protocol"]["images"]["labelled"] = labels
    assert paper_cells(result) == cells


def test_the_few_shot_figures_are_for_test_episodes(root):
    results = read_results(root)
    assert paper_cells(results["cifar_fs-proto"]) == ["56.27 / 72.60", "56.92 / 73.34"]
    results["cifar_fs-proto"]["settings"]["evaluate"]["part"] = "validation"
    assert paper_cells(results["cifar_fs-proto"]) == []


def test_a_text_encoder_counts_as_outside_pretraining(root):
    header, rows = overview_table(variants_of(read_results(root)["cifar_fs-best"]))
    assert [row[header.index("Outside pretraining")] for row in rows] == ["no", "text, for +T"]
