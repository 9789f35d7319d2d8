import inspect
import re
from dataclasses import asdict

import pytest
import yaml

import labelwarp
from labelwarp import LabelwarpError
from labelwarp.fit_options import FitOptions
from labelwarp.project.arguments import choices_of, knowledge_of, reading_of
from labelwarp.project.compose import (
    parse_overrides,
    read_mapping,
    read_resolved,
    require_watched_paths,
    write_resolved,
)
from labelwarp.project.inputs import NO_DIGESTS, further_paths
from labelwarp.project.layout import PARAMS, RESOLVED, WATCHED
from labelwarp.project.scaffold import create_project
from labelwarp.project.stage import run_stage
from labelwarp.readers.options import ReadOptions
from labelwarp.research.data.sources import SOURCES
from labelwarp.research.settings import Settings, dotted


def test_null_inherits_and_a_value_overrides(settings_with):
    settings = settings_with({"preset": "paper", "pretrain": {"steps": None, "learning_rate": 0.5}})
    assert (settings.pretrain.steps, settings.pretrain.learning_rate) == (60_000, 0.5)


@pytest.mark.parametrize("dataset", SOURCES)
@pytest.mark.parametrize("preset", ["quick", "cpu", "paper"])
@pytest.mark.parametrize("task", ["fewshot", "semisupervised", "constraint"])
def test_every_preset_composes_with_every_data_set(settings_with, task, dataset, preset):
    settings = settings_with({"task": task, "dataset": dataset, "preset": preset})
    assert (settings.task, settings.dataset, settings.preset) == (task, dataset, preset)
    assert settings.finetune.steps > 0


def test_a_schedule_takes_whole_numbers(settings_with):
    assert settings_with({"pretrain.drops": [[0, 1]]}).pretrain.drops == [(0.0, 1.0)]


def test_a_fraction_of_labels_replaces_an_inherited_count(settings_with):
    assert settings_with({"task": "constraint"}).labels.per_class == 5
    assert settings_with({"task": "constraint", "labels.fraction": 1}).labels.per_class is None


@pytest.mark.parametrize("given", ["q.csv", {"St. Bernard": "30%", 7: "0,7"}])
def test_frequencies_are_resolved_to_their_values(tmp_path, monkeypatch, given):
    create_project(tmp_path, {})
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DVC_ROOT", raising=False)
    (tmp_path / "q.csv").write_text("class;share\nSt. Bernard;30%\n7;0,7\n")
    params = read_mapping(PARAMS) | {"task": "constraint", "constraint": {"frequencies": given}}
    PARAMS.write_text(yaml.safe_dump(params))
    run_stage("locate")
    run_stage("configure")
    assert read_resolved(RESOLVED).constraint.frequencies == {"St. Bernard": "30%", "7": "0,7"}
    assert ("q.csv" in read_mapping(WATCHED)["watched"]) == (given == "q.csv")


@pytest.mark.parametrize("key", ["constraint.frequencies", "data.unlabelled", "data.classes"])
def test_a_missing_input_is_named(settings_with, tmp_path, key):
    with pytest.raises(LabelwarpError, match=f"{key} is 'nowhere.csv'"):
        further_paths(settings_with({"task": "classify", key: "nowhere.csv"}), tmp_path)


def test_classify_has_a_key_for_every_argument_of_fit_and_no_default_of_its_own(settings_with):
    settings = settings_with({"task": "classify"})
    assert reading_of(settings) == ReadOptions()
    assert FitOptions(**choices_of(settings)) == FitOptions()
    assert set(knowledge_of(settings).values()) == {None}
    given = {"classify": {"encoders": "a", "use_names": False, "precision": "float32", "max_error": 5}}
    given["classify"] |= {"small": True, "tune": True, "normal": "good", "catch": {"abnormal": 90}}
    settings = settings_with({"task": "classify", "warp.form": "hinged", **given})
    arguments = {
        "images",
        "labels",
        *vars(reading_of(settings)),
        *knowledge_of(settings),
        *choices_of(settings),
    }
    assert arguments == set(inspect.signature(labelwarp.fit).parameters)


@pytest.mark.parametrize(
    ("warp", "expected"),
    [
        ({"form": "symmetric"}, "symmetric"),
        ({"form": "hinged"}, "hinged"),
        ({"form": "hinged", "enabled": False}, "none"),
    ],
)
def test_the_warps_keys_force_the_warp_of_classify(settings_with, warp, expected):
    assert choices_of(settings_with({"task": "classify", "warp": warp}))["warp"] == expected


@pytest.mark.parametrize("task", ["classify", "fewshot"])
@pytest.mark.parametrize(
    ("earlier", "today"),
    [
        ({"symmetric": True}, {"form": "symmetric"}),
        ({"symmetric": False}, {}),
        ({"symmetric": True, "form": "hinged"}, {"form": "hinged"}),
        ({"form": "none"}, {"enabled": False}),
    ],
)
def test_the_warps_keys_of_earlier_projects_keep_their_meaning(settings_with, tmp_path, task, earlier, today):
    expected = settings_with({"task": task, "warp": today})
    assert settings_with({"task": task, "warp": earlier}) == expected
    write_resolved(resolved := tmp_path / "resolved.yaml", settings_with({"task": task}), {})
    stored = yaml.safe_load(resolved.read_text())
    stored["warp"] |= earlier
    resolved.write_text(yaml.safe_dump(stored))
    assert read_resolved(resolved) == expected


@pytest.mark.parametrize(("head", "shots"), [("proto", 5), ("ridge", 10), ("svm", 10)])
def test_the_paper_trains_linear_heads_on_fc100_with_ten_shots(settings_with, head, shots):
    settings = settings_with({"dataset": "fc100", "preset": "paper", "head.name": head})
    assert (settings.episodes.shots, settings.taxonomy.name) == (shots, "cifar100")


@pytest.mark.parametrize(
    ("preset", "backbone", "layer"),
    [
        ("long", "conv4", ("released", "symmetric")),
        ("paper", "resnet12", ("released", "symmetric")),
        ("long", "timm/x", ("paper", None)),
        ("cpu", "conv4", ("paper", None)),
    ],
)
def test_the_released_layer_serves_where_it_has_time_to_learn(settings_with, preset, backbone, layer):
    warp = settings_with({"preset": preset, "backbone.name": backbone}).warp
    assert (warp.scaling, warp.form) == layer


def test_a_pretrained_backbone_is_frozen_unless_told_otherwise(settings_with):
    assert settings_with({"backbone.name": "timm/x"}).pretrain.steps == 0
    assert not settings_with({"backbone.name": "timm/x", "backbone.frozen": False}).backbone.frozen


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"warp": {"detla": 5}}, "Did you mean 'warp.delta'"),
        ({"warp": {"detla": None}}, "unknown key 'warp.detla'"),
        ({"warp": True}, "warp is a section"),
        ({"seed": "one"}, "seed cannot be 'one'"),
        ({"seed": "???"}, "seed cannot be"),
        ({"evaluate.shots": 5}, "evaluate.shots cannot be 5"),
        ({"evaluate.shots": [[1]]}, "evaluate.shots"),
        ({"evaluate.shots": []}, "at least 1 item"),
        ({"seed": "${"}, "seed cannot be read"),
        ({"seed": "${nothing}"}, "seed cannot be read"),
        ({"backbone.depth": 12}, "10, 16, 22"),
        ({"warp.form": "auto"}, "Only classify"),
        ({"pretrain.drops": [0.5]}, "pretrain.drops"),
        ({"warp.delta": -1}, "warp.delta cannot be -1: input should be greater than 0"),
        ({"warp.delta": float("nan")}, "a finite number"),
        ({"dataset": "cifarfs"}, "Did you mean 'cifar_fs'"),
        ({"device": "gpu"}, "'auto', 'cpu', 'cuda' or 'mps'"),
        ({"backbone.input_size": 224}, "at 224 pixels they are too wide"),
        ({"constraint.enabled": True}, "needs unlabelled images"),
        ({"data.unlabelled": "shelf"}, "belongs to the task classify"),
        ({"task": "classify", "backbone.name": "wrn"}, "trains no network"),
        ({"task": "classify", "classify.max_error": 100}, "less than 100"),
        ({"constraint.frequencies": [0.5, 0.5]}, "`class: share` lines"),
        (
            {"task": "constraint", "learner.name": "consistency", "constraint.target": "marked"},
            "does nothing",
        ),
        ({"device": "mps"}, "needs float64"),
        ({"backbone.frozen": True}, "no pretrained weights"),
    ],
)
def test_bad_settings_are_refused_by_name(settings_with, params, message):
    with pytest.raises(LabelwarpError, match=re.escape(message)):
        settings_with(params)


@pytest.mark.parametrize("content", [b"seed: [", b"- 1", b"seed: 1\nseed: 2", b"\xff\xfe\x00"])
def test_a_broken_params_file_is_named(tmp_path, content):
    (tmp_path / "params.yaml").write_bytes(content)
    with pytest.raises(LabelwarpError, match=r"params\.yaml"):
        read_mapping(tmp_path / "params.yaml")


def test_a_missing_path_is_refused_before_dvc_stumbles_on_it(tmp_path):
    with pytest.raises(LabelwarpError, match=r"taxonomy\.path is 'nowhere'"):
        require_watched_paths({"data": {"path": str(tmp_path)}, "taxonomy": {"path": "nowhere"}})


def test_resolved_settings_round_trip_without_what_has_no_effect(settings_with, tmp_path):
    path = tmp_path / "resolved.yaml"
    write_resolved(path, settings_with({"preset": "paper"}), NO_DIGESTS)
    assert read_resolved(path) == settings_with({"preset": "paper"})
    write_resolved(path, settings_with({"warp.enabled": False, "warp.delta": 3}), NO_DIGESTS)
    assert read_mapping(path)["warp"] == {"enabled": False}


def test_the_committed_resolved_file_is_that_of_params(settings_with, root, tmp_path):
    write_resolved(tmp_path / "resolved.yaml", settings_with(read_mapping(root / "params.yaml")), NO_DIGESTS)
    assert (tmp_path / "resolved.yaml").read_text() == (root / "pipeline/resolved.yaml").read_text()


def test_overrides_are_read_as_dvc_reads_them():
    found = parse_overrides(["seed=3", "++evaluate.shots=[1,5]", "data.path='/a b'", "warp.enabled=false"])
    assert found == {"seed": 3, "evaluate.shots": [1, 5], "data.path": "/a b", "warp.enabled": False}


def test_every_setting_is_documented(root):
    page = (root / "docs/settings.md").read_text().replace("pretrain.", "finetune.")
    keys = [key.replace("pretrain.", "finetune.") for key, _ in dotted(asdict(Settings()))]
    assert [key for key in keys if f"`{key}`" not in page] == []


def test_a_setting_that_is_no_path_may_refer_to_another(settings_with):
    assert settings_with({"pretrain.steps": 7, "finetune.steps": "${pretrain.steps}"}).finetune.steps == 7
