import pytest
from dvc.utils.hydra import apply_overrides

from labelwarp import LabelwarpError
from labelwarp.files import read_json, write_json
from labelwarp.project.compose import parse_overrides, read_mapping
from labelwarp.project.publishing import command_line, result_path
from labelwarp.project.study import gather_study, members_of
from labelwarp.project.tools import override_flags


def read_study(path, *only_arms, **given):
    return members_of(read_mapping(path), path, *only_arms, **given)


def study(tmp_path, text):
    (tmp_path / "study.yaml").write_text(text)
    return read_study(tmp_path / "study.yaml")


def test_members_are_arms_by_grid_by_seeds(tmp_path):
    members = study(
        tmp_path,
        "settings: {head: {name: svm}}\narms: {plain: null, ridge: {head.name: ridge}}\n"
        "grid: {warp.delta: [5, 50]}\nseeds: [0, 1, 2]",
    )
    assert len(members) == 12
    assert members[0][:2] == ("plain warp.delta=5", {"head.name": "svm", "warp.delta": 5, "seed": 0})
    assert members[-1][:2] == ("ridge warp.delta=50", {"head.name": "ridge", "warp.delta": 50, "seed": 2})
    assert (members[-1].arm, members[-1].point) == ("ridge", {"warp.delta": 50})
    assert read_study(tmp_path / "study.yaml", ["ridge"]) == members[6:]
    with pytest.raises(LabelwarpError, match="Did you mean 'ridge'"):
        read_study(tmp_path / "study.yaml", ["rigde"])


def test_overrides_replace_the_seeds_and_the_grids_values(tmp_path):
    study(tmp_path, "settings: {preset: cpu}\ngrid: {warp.delta: [5, 50]}\nseeds: [0, 1, 2]")
    members = read_study(tmp_path / "study.yaml", given={"seed": 7, "warp.delta": [1, 2], "preset": "quick"})
    assert [member.overrides for member in members] == [
        {"preset": "quick", "warp.delta": delta, "seed": 7} for delta in (1, 2)
    ]
    assert len(read_study(tmp_path / "study.yaml", given={"warp.delta": 1})) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: [1]", "Did you mean 'seeds'"),
        ("", "is empty"),
        ("seeds: 3", "must be a list"),
        ("grid: {warp.delta: 5}", "list of values"),
        ("arms: {a: 1}", "needs settings"),
    ],
)
def test_a_bad_study_is_explained(tmp_path, text, message):
    with pytest.raises(LabelwarpError, match=message):
        study(tmp_path, text)


def test_the_shipped_studies_compose(root, settings_with):
    for path in root.glob("studies/*.yaml"):
        assert all(settings_with(member.overrides).dataset != "glyphs" for member in read_study(path))


def test_the_spread_over_seeds_stands_apart_from_that_over_episodes():
    def run(seed, accuracy):
        arms = {"baseline": {"accuracy": {"1shot": accuracy}, "interval": {"1shot": 0.5}}}
        return {
            "settings": {"seed": seed},
            "minutes": 2,
            "protocol": {},
            "kept_steps": {},
            "arms": arms,
            "differences": {},
        }

    result = gather_study({"only": [run(0, 60), run(1, 62), run(2, 64)]})
    assert result["arms"]["baseline"] == {"accuracy": {"1shot": 62}, "interval": {"1shot": 0.5}}
    assert result["seed_spread"]["arms"]["baseline"]["accuracy"] == {"1shot": 2}
    assert (result["seeds"], result["minutes"]) == ([0, 1, 2], 6)


def test_overrides_reach_dvc_unchanged():
    overrides = {"a": "cifar_fs", "b": "/my data/a,b", "c": [1, 5], "d": False, "e": 1e-5, "f": None}
    assert parse_overrides(override_flags(overrides)[1::2]) == overrides


def test_a_published_command_has_no_path_of_this_machine(tmp_path):
    command = command_line(
        ["dvc"], {"data.path": str(tmp_path / "cifar100"), "taxonomy.path": "taxonomies/a.yaml"}
    )
    assert str(tmp_path) not in command
    assert "/path/to/cifar100" in command
    assert "taxonomies/a.yaml" in command
    assert str(tmp_path) not in command_line(["dvc"], {"backbone.name": str(tmp_path)})
    assert "timm/resnet18" in command_line(["dvc"], {"backbone.name": "timm/resnet18"})


def test_a_result_stays_in_its_folder():
    with pytest.raises(LabelwarpError, match="cannot name a result"):
        result_path("../elsewhere")


def test_a_members_path_is_not_taken_for_a_reference(tmp_path):
    (params := tmp_path / "params.yaml").write_text("seed: 0\ndata:\n  path: ph${seed}")
    apply_overrides(params, override_flags({"data.path": "/home/ph${seed}"})[1::2])
    assert read_mapping(params)["data"]["path"] == "/home/ph${seed}"


def test_an_arm_with_its_own_seed_runs_once(tmp_path):
    study = {"arms": {"often": None, "once": {"seed": 7}}, "seeds": [0, 1]}
    members = members_of(study, tmp_path / "study.yaml")
    assert [(each.arm, each.overrides["seed"]) for each in members] == [
        ("often", 0),
        ("often", 1),
        ("once", 7),
    ]


def test_a_study_runs_in_parts_that_are_kept_and_published_together(root, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(root)
    from checks import studies

    def run(project, title, threads):
        seeds.append(read_mapping(project / "params.yaml")["seed"])
        result = read_json(root / "reports/results/cifar_fs-ridge.json")
        write_json(
            project / "reports/run.json", result | {"settings": result["settings"] | {"seed": seeds[-1]}}
        )

    seeds, commits = [], iter(["first", "second"])
    monkeypatch.setattr(studies, "_run", run)
    monkeypatch.setattr(studies, "current_commit", lambda: next(commits))
    monkeypatch.chdir(tmp_path)
    studies.main(["cifar_fs-proto", "--keep", "--untimed", "-S", "seed=1", "--work", "lost"])
    studies.main(["cifar_fs-proto", "--keep", "--publish"])
    result = read_json(tmp_path / "reports/results/cifar_fs-proto.json")
    assert seeds == [1, 0, 2] and result["seeds"] == [0, 1, 2] and result["minutes"] is None
    assert [member["commit"] for member in result["members"]] == ["second", "first", "second"]
