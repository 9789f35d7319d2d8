"""The phrases that describe a run of any task."""

from labelwarp.research.report.arms import arm_title, tuned_arm
from labelwarp.research.results import Result
from labelwarp.research.settings import BackboneSettings


def seeds_of(result: Result) -> list[int]:
    return list(result.get("seeds", [result["settings"]["seed"]]))


def pretrained(result: Result) -> bool:
    return BackboneSettings(result["settings"]["backbone"]["name"]).pretrained


def describe_data(result: Result) -> str:
    settings, limit = result["settings"], result["settings"]["split"]["images_per_class"]
    subset = "" if result["data"]["complete"] else " (a subset)"
    return f"{settings['dataset']}{subset}" + (f", {limit} images a class" if limit else "")


def describe_backbone(result: Result) -> str:
    backbone = result["settings"]["backbone"]
    name = "wrn-{depth}-{width}".format(**backbone) if backbone["name"] == "wrn" else backbone["name"]
    origin = "outside pretraining" if pretrained(result) else "no outside pretraining"
    size = backbone["input_size"] or result["data"]["size"]
    if reader := result["settings"]["prior"].get("text_encoder"):
        origin += f"; for +T, the pretrained `{reader}` reads the class names"
    mirror = ", with mirror images" if backbone.get("mirror") else ""
    return f"{'frozen ' if backbone['frozen'] else ''}`{name}` at {size} px{mirror} ({origin})"


def describe_training(result: Result) -> list[str]:
    settings, delta, seeds = result["settings"], result["protocol"]["delta"], seeds_of(result)
    return [
        f"{settings['pretrain']['steps']:,} + {settings['finetune']['steps']:,} steps",
        *([f"δ = {delta:g}"] if delta and len(seeds) == 1 else []),
        f"seed{'s' if len(seeds) > 1 else ''} {', '.join(map(str, seeds))}",
    ]


def describe_cost(result: Result) -> str:
    time = "untimed" if result["minutes"] is None else f"{result['minutes']:g} minutes"
    return f"{time} on {result['hardware']}"


def keeps_last(result: Result, phase: str) -> bool:
    """Whether validation had no say in which state of `pretrain` or `finetune` was kept."""
    schedule = result["settings"][phase]
    return schedule.get("keep") == "last" or not schedule["steps"]


def chooses_checkpoints(result: Result) -> bool:
    return not (keeps_last(result, "pretrain") and keeps_last(result, "finetune"))


def describe_kept_steps(result: Result) -> str:
    if not chooses_checkpoints(result):
        return "Each phase kept its last state."
    kept, tuned = result["kept_steps"], tuned_arm(result)
    other = f" and step {kept['finetuned']:,} for {arm_title(result, tuned)}" if tuned else ""
    return (
        f"Validation kept step {kept['baseline']:,} of pretraining, "
        f"then fine-tuning step {kept['control']:,} for the baseline{other}."
    )
