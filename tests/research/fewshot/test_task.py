"""The task from split to export, in one process and at a tiny size."""

from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from labelwarp import LabelwarpError, Taxonomy
from labelwarp.model_file.runtime import open_session
from labelwarp.research.data.image_set import TEST, TRAIN, VALIDATION
from labelwarp.research.data.store import ImageStore
from labelwarp.research.export.encoder import check_parity, export_encoder, without_warp
from labelwarp.research.fewshot.heads import HEADS
from labelwarp.research.fewshot.objective import CosineObjective, EpisodicObjective, FewShotModel
from labelwarp.research.networks.backbone import Backbone
from labelwarp.research.tasks import TASKS
from labelwarp.research.training.embedding import FeatureCache, embed
from labelwarp.research.training.loop import make_optimiser, take_step
from labelwarp.research.training.objective import Anchors
from labelwarp.research.training.weights import Weights, digest

CPU = torch.device("cpu")
TINY = {
    "dataset": "folder",
    "episodes": {"ways": 4, "shots": 2, "queries": 2},
    "pretrain": {"steps": 20, "validate_every": 10},
    "finetune": {"steps": 6, "validate_every": 2},
    "validation.episodes": 30,
    "evaluate.episodes": 50,
    "warp": {"compile": False, "delta_grid": [5, 500], "refresh_every": 3},
    "prior.strength_grid": [0, 8],
}
TAXONOMY = Taxonomy(
    [(f"class{label:02}", f"pair{label // 2}") for label in range(12)]
    + [(f"pair{pair}", "all") for pair in range(6)]
)


@pytest.fixture(scope="module")
def images(make_images):
    return make_images([20] * 12, [TRAIN, VALIDATION] * 3 + [TRAIN, TEST] * 3)


@pytest.fixture(scope="module")
def task_with(images, settings_with, tmp_path_factory):
    def make(params=None, images=images):
        return TASKS["fewshot"](
            settings_with(TINY | (params or {})), images, CPU, tmp_path_factory.mktemp("cache")
        )

    return make


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    return lambda: tmp_path_factory.mktemp("checkpoints") / "checkpoint"


@pytest.fixture(scope="module")
def split(task_with):
    return task_with().split(TAXONOMY)


@pytest.fixture(scope="module")
def baseline(task_with, split, fresh):
    return task_with().pretrain(split, fresh()).weights


@pytest.fixture(scope="module")
def tuned(task_with, split, baseline, fresh):
    return task_with().finetune(split, baseline, TAXONOMY, fresh())


def test_delta_is_the_best_of_the_sweep(tuned):
    best = max(tuned.delta_sweep, key=lambda point: (point["validation"], point["delta"]))
    assert [point["delta"] for point in tuned.delta_sweep] == [5, 500]
    assert tuned.weights.description["warp"]["delta"] == best["delta"]


def test_training_never_sees_test_or_held_out_images(task_with, images, split, baseline, tuned, fresh):
    pixels = images.images.copy()
    pixels[np.r_[split.test, split.held_out]] = 0
    task = task_with(images=replace(images, images=pixels))
    assert digest(task.pretrain(split, fresh()).weights.tensors) == digest(baseline.tensors)
    assert digest(task.finetune(split, baseline, TAXONOMY, fresh()).weights.tensors) == digest(
        tuned.weights.tensors
    )


def test_heads_share_the_pretraining_unless_they_do_it_themselves(task_with, split, baseline, fresh):
    def pretrained(params):
        return digest(task_with(params).pretrain(split, fresh()).weights.tensors)

    assert pretrained({"head.name": "ridge"}) == digest(baseline.tensors)
    assert pretrained({"head.pretrain_with": "ridge"}) != digest(baseline.tensors)
    with pytest.raises(LabelwarpError, match="cosine"):
        task_with({"head.pretrain_with": "cosin"}).split(TAXONOMY)


def test_both_arms_get_the_same_batches(task_with, split, baseline, fresh):
    """A warp too weak to act follows the control's losses, which another seed's batches do not."""

    def losses(params, taxonomy):
        return [
            point["loss"]
            for point in task_with(params).finetune(split, baseline, taxonomy, fresh()).history.curve[1:]
        ]

    control = losses({}, None)
    assert losses({"warp.delta": 1e9}, TAXONOMY) == pytest.approx(control, abs=2e-3)
    assert losses({"seed": 1}, None) != pytest.approx(control, abs=2e-3)


@contextmanager
def interrupted_at(last_step):
    loss = EpisodicObjective.loss

    def interrupted(self, step, rng):
        if step == last_step:
            raise KeyboardInterrupt
        return loss(self, step, rng)

    with pytest.MonkeyPatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(EpisodicObjective, "loss", interrupted)
        yield


def test_interrupted_pretraining_resumes_exactly(task_with, split, baseline, fresh):
    checkpoint = fresh()
    with interrupted_at(13):
        task_with().pretrain(split, checkpoint)
    resumed = task_with().pretrain(split, checkpoint)
    assert resumed.history.resumed_seconds > 0
    assert digest(resumed.weights.tensors) == digest(baseline.tensors)


def test_an_interrupted_warped_run_resumes_exactly(task_with, split, baseline, tuned, fresh):
    checkpoint = fresh()
    with interrupted_at(5):
        task_with().finetune(split, baseline, TAXONOMY, checkpoint)
    resumed = task_with().finetune(split, baseline, TAXONOMY, checkpoint)
    assert resumed.history.resumed_seconds > 0
    assert resumed.history.curve == tuned.history.curve
    assert digest(resumed.weights.tensors) == digest(tuned.weights.tensors)


def test_without_a_taxonomy_the_prior_changes_nothing_on_trained_classes(task_with, make_images, fresh):
    images = make_images([40] * 4)
    task = task_with({"prior.strength": 8}, images)
    split = task.split(TAXONOMY)
    weights = task.pretrain(split, fresh()).weights
    arms = task.evaluate(split, weights, weights, Taxonomy.flat(images.classes)).comparison["arms"]
    assert arms["+T"]["accuracy"]["1shot"] == arms["baseline"]["accuracy"]["1shot"] < 95


def keys(tree):
    return {key: keys(value) for key, value in tree.items()} if isinstance(tree, dict) else None


def test_metrics_have_the_same_keys_with_and_without_the_warp(task_with, split, baseline, tuned):
    warped = task_with().evaluate(split, baseline, tuned.weights, TAXONOMY)
    plain = task_with().evaluate(split, baseline, baseline, TAXONOMY)
    assert keys(warped.metrics) == keys(plain.metrics)
    arms = warped.comparison["arms"]
    assert set(arms) == {"baseline", "+W", "+T", "+W+T", "whitening", "shuffled"}
    assert warped.metrics["accuracy"] == arms["+W"]["accuracy"]
    assert plain.metrics["accuracy"] == arms["baseline"]["accuracy"]
    gain = arms["+T"]["accuracy"]["1shot"] - arms["baseline"]["accuracy"]["1shot"]
    assert warped.comparison["differences"]["+T - baseline"]["1shot"]["mean"] == pytest.approx(gain, abs=0.02)


def test_the_pretrained_arm_scores_the_network_before_any_fine_tune(task_with, split, baseline, tuned, fresh):
    task = task_with({"finetune.keep": "last"})
    control = task.finetune(split, baseline, None, fresh()).weights
    found = task.evaluate(split, control, tuned.weights, TAXONOMY, baseline).comparison
    alone = task.evaluate(split, baseline, baseline, TAXONOMY).comparison["arms"]["baseline"]
    assert found["arms"]["pretrained"] == alone != found["arms"]["baseline"]
    gain = found["arms"]["+W"]["accuracy"]["1shot"] - alone["accuracy"]["1shot"]
    assert found["differences"]["+W - pretrained"]["1shot"]["mean"] == pytest.approx(gain, abs=0.02)


@pytest.mark.parametrize("form", ["symmetric", "hinged"])
def test_the_released_layer_starts_as_the_identity_and_its_strength_is_recorded(
    task_with, split, baseline, tuned, fresh, form
):
    task = task_with({"warp.scaling": "released", "warp.form": form, "finetune.keep": "last"})
    run = task.finetune(split, baseline, TAXONOMY, fresh())
    assert (run.delta_sweep, run.weights.description["warp"]["delta"]) == ([], 50)
    first, *_, last = (point["feature_change"] for point in run.history.curve)
    assert first < 0.005 and first < tuned.history.curve[0]["feature_change"] and last != first
    arms = task.evaluate(split, baseline, run.weights, TAXONOMY).comparison["arms"]
    assert ("whitening" in arms) == (form == "hinged")


@pytest.mark.parametrize("head", HEADS)
def test_the_papers_protocol_takes_steps_with_every_head(make_images, settings_with, fresh, tmp_path, head):
    images = make_images([30] * 15, [TRAIN, VALIDATION, TEST] * 5)
    short = {"pretrain.steps": 2, "finetune.steps": 2, "validation.episodes": 5, "evaluate.episodes": 5}
    settings = settings_with(
        {"preset": "paper", "dataset": "fc100", "head.name": head, "warp.compile": False, "warp.delta": 50}
        | short
    )
    task = TASKS["fewshot"](settings, images, CPU, tmp_path)
    split, taxonomy = (
        task.split(TAXONOMY),
        Taxonomy([(name, f"group{index % 4}") for index, name in enumerate(images.classes)]),
    )
    trained = task.finetune(split, task.pretrain(split, fresh()).weights, taxonomy, fresh())
    assert trained.history.curve[-1]["step"] == 2
    assert 0 < trained.history.curve[-1]["loss"] < 5


@pytest.mark.parametrize(
    "options",
    [
        {"warp.anchors": "batch"},
        {"warp.anchors": "within_class", "warp.unit_length": True},
        {"warp.kernel": "gaussian"},
        {"warp.joint_start": True},
        {"warp.form": "symmetric"},
        {"warp.scaling": "released"},
    ],
    ids=str,
)
def test_each_option_changes_the_features_and_keeps_images_apart(
    task_with, images, split, baseline, fresh, tmp_path, options
):
    def trained(options):
        run = task_with({"warp.delta": 5} | options).finetune(split, baseline, TAXONOMY, fresh())
        run.weights.save(tmp_path / "model")
        return FewShotModel.from_weights(Weights.load(tmp_path / "model"), CPU), run.history.curve

    (model, curve), (_, usual_curve) = trained(options), trained({})
    assert curve != usual_curve
    encoder, batch = nn.Sequential(model.backbone, model.warping), torch.tensor(images.images[split.test])
    torch.testing.assert_close(encoder(batch[:1]), encoder(batch)[:1], atol=1e-3, rtol=1e-4)
    torch.testing.assert_close(
        model.frozen_warp()(model.backbone(batch)), encoder(batch), atol=1e-3, rtol=1e-4
    )


def test_the_export_holds_the_warp_and_a_wrong_one_is_refused(task_with, split, baseline, fresh):
    task = task_with({"warp.delta": 5, "warp.steps": 3})
    weights = task.finetune(split, baseline, TAXONOMY, fresh()).weights
    backbone, warp, examples, *_ = task.deployable(split, weights, TAXONOMY)
    model = export_encoder(backbone, warp, examples)
    assert check_parity(model, backbone, warp, examples) < 1e-4
    with pytest.raises(LabelwarpError, match="ONNX Runtime and PyTorch differ"):
        check_parity(model, backbone, nn.Identity(), examples)
    (unwarped,) = open_session(without_warp(model).SerializeToString()).run(None, {"images": examples})
    np.testing.assert_allclose(unwarped, backbone(torch.tensor(examples)).detach(), atol=1e-4)
    assert b"labelwarp/" not in model.SerializeToString()


def test_cached_features_are_lazy_reused_and_rebuilt_when_damaged(images, settings_with, tmp_path, caplog):
    backbone, store = Backbone(settings_with({}).backbone, 16), ImageStore(images, CPU)
    calls = []
    backbone.register_forward_hook(lambda *_: calls.append(1))
    rows = np.array([7, 3, 3, 50])
    expected = embed(backbone, store, rows)

    def cached():
        calls.clear()
        cache = FeatureCache(backbone, store, [np.arange(100), np.arange(100, 200)], tmp_path)
        torch.testing.assert_close(cache(rows), expected, atol=1e-4, rtol=0)
        return bool(calls)

    assert cached()
    (file,) = tmp_path.rglob("*.safetensors")
    assert not cached()
    file.write_bytes(file.read_bytes()[:100])
    assert cached()
    assert "computed again" in caplog.text


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("anchors", ["class_centres", "batch"])
def test_a_step_stays_on_its_device_and_reads_no_value(images, settings_with, split, tmp_path, head, anchors):
    """Meta tensors have no values, so a stray CPU tensor or a wait for the device is an error."""
    settings = settings_with(
        TINY | {"head.pretrain_with": head, "warp.anchors": anchors, "augment.jitter": 0.4}
    )
    objective = TASKS["fewshot"](settings, images, torch.device("meta"), tmp_path).pretraining(split)
    model = objective.model
    objective.anchors = Anchors(split.train[:30], np.arange(30))
    objective.warp = model.insert_warp(TAXONOMY, 30, settings.warp)
    optimiser = make_optimiser(model, settings.finetune)
    assert take_step(objective, optimiser, 0, (0,)).is_meta
    assert all(parameter.grad.is_meta for parameter in model.parameters())


def test_s_covers_only_the_classes_in_use_and_their_ancestors(task_with, split, baseline, fresh):
    large = Taxonomy([*TAXONOMY.implications, *((f"unused{number}", "all") for number in range(3000))])
    weights = task_with().finetune(split, baseline, large, fresh()).weights
    assert FewShotModel.from_weights(weights, CPU).warping.layer.class_matrix().shape == (19, 19)


def test_the_two_kinds_of_edges_give_other_priors(task_with, split, baseline):
    equal, fitted = (
        task_with({"prior.edges": edges}).evaluate(split, baseline, baseline, TAXONOMY).metrics
        for edges in ("equal", "fitted")
    )
    assert equal["accuracy"] == fitted["accuracy"]
    assert fitted["with_prior"]["accuracy"]["0shot"] > 60
    assert equal["with_prior"]["accuracy"] != fitted["with_prior"]["accuracy"]


def test_texts_reach_the_prior_alone(task_with, split, baseline, tiny_encoder, tiny_dinov2):
    flat, settings = Taxonomy.flat(TAXONOMY.leaves), {"prior.edges": "fitted", "prior.strength": 8}
    without, read = (
        task_with(settings | {"prior.text_encoder": name}).evaluate(split, baseline, baseline, flat)
        for name in (None, str(tiny_encoder))
    )
    without, read = without.comparison["arms"], read.comparison["arms"]
    assert without["baseline"] == read["baseline"]
    assert without["+T"]["accuracy"] == without["shuffled"]["accuracy"]
    assert len({arm["accuracy"]["0shot"] for arm in (without["+T"], read["+T"], read["shuffled"])}) == 3
    with pytest.raises(LabelwarpError, match="reads no text"):
        task_with(settings | {"prior.text_encoder": str(tiny_dinov2)}).split(TAXONOMY)
    with pytest.raises(LabelwarpError, match=r"prior\.edges to fitted"):
        task_with({"prior.text_encoder": str(tiny_encoder)})


def test_a_pretraining_step_stays_on_its_device_too(images, settings_with, split, tmp_path):
    settings = settings_with(TINY)
    objective = TASKS["fewshot"](settings, images, torch.device("meta"), tmp_path).pretraining(split)
    assert isinstance(objective, CosineObjective)
    assert take_step(objective, make_optimiser(objective.model, settings.pretrain), 0, (0,)).is_meta


def test_nested_class_folders_are_scored_in_every_arm(task_with, images, split, baseline):
    """A class's path names its ancestors, and the shuffled taxonomy gives it others."""
    paths = tuple(f"all/pair{label // 2}/{name}" for label, name in enumerate(images.classes))
    nested, plain = (
        task.evaluate(split, baseline, baseline, TAXONOMY)
        for task in (task_with(images=replace(images, classes=paths)), task_with())
    )
    assert nested.comparison == plain.comparison
    assert tuple(found["name"] for found in nested.exhibits["classes"]) == paths


def test_a_task_leaves_the_callers_random_generator_alone(task_with, split, baseline, fresh):
    state, task = torch.get_rng_state(), task_with({"pretrain.steps": 1, "finetune.steps": 1})
    task.pretrain(split, fresh())
    task.finetune(split, baseline, TAXONOMY, fresh())
    assert torch.equal(torch.get_rng_state(), state)


def test_a_coarse_label_is_no_rival_of_its_classes(task_with, make_images, baseline, caplog):
    images = make_images([30] * 5)
    task = task_with(images=replace(images, classes=(*images.classes[:4], "pair0")))
    split = task.split(TAXONOMY)
    assert images.labels[np.concatenate(split.disjoint_groups())].max() == 3
    assert "cannot use coarse labels: pair0" in caplog.text
    scored = task.evaluate(split, baseline, baseline, TAXONOMY).exhibits["classes"]
    assert tuple(found["name"] for found in scored) == images.classes[:4]
