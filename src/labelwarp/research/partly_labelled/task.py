"""Learning from partly labelled images, as the stages see it."""

from pathlib import Path

from labelwarp.errors import LabelwarpError, choose
from labelwarp.model_file.graph import Model
from labelwarp.research.evaluation.nearest_mean import Labelled
from labelwarp.research.partly_labelled.comparison import HeldOutScorer
from labelwarp.research.partly_labelled.constraint import known_frequencies, switch_step
from labelwarp.research.partly_labelled.learners import LEARNERS
from labelwarp.research.partly_labelled.linear import linear_model
from labelwarp.research.partly_labelled.model import PartlyLabelledModel
from labelwarp.research.partly_labelled.objective import PartlyLabelledObjective
from labelwarp.research.partly_labelled.split import LabelSplit, split_labels
from labelwarp.research.results import Curve
from labelwarp.research.task import Task, Trained
from labelwarp.research.training.embedding import Embed
from labelwarp.research.training.weights import Weights
from labelwarp.taxonomy import Taxonomy
from labelwarp.taxonomy.frequencies import Frequencies


class PartlyLabelledTask(Task[LabelSplit, PartlyLabelledModel, PartlyLabelledObjective]):
    split_type = LabelSplit
    model_type = PartlyLabelledModel
    scorer_type = HeldOutScorer

    def split(self, taxonomy: Taxonomy) -> LabelSplit:
        settings = self.settings
        learner = choose(LEARNERS, settings.learner.name, "learner")
        reconstructs = settings.constraint.enabled and settings.constraint.reconstruction_weight
        if settings.backbone.frozen and (learner.generative or reconstructs):
            raise LabelwarpError(
                "A frozen backbone learns nothing from a decoder. Set backbone.frozen to false, or choose "
                "another learner and set constraint.reconstruction_weight to 0."
            )
        split = split_labels(self.images, taxonomy, settings.split, settings.labels, settings.seed)
        if settings.constraint.enabled:
            self.frequencies(split, taxonomy)
        return split

    def pretraining(self, split: LabelSplit) -> PartlyLabelledObjective:
        images, backbone, learner = self.images, self.settings.backbone, self.settings.learner
        options = {
            "latent": learner.latent,
            "width": learner.decoder_width,
            "perceptron": learner.decoder == "perceptron",
            "conditional": learner.conditional,
        }
        generator = options if LEARNERS[learner.name].generative else None
        model = PartlyLabelledModel(backbone, images.images.shape[1], split.names(images), generator)
        return self._objective(split, model.to(self.device), learner.ramp * self.settings.pretrain.steps)

    def finetuning(self, split: LabelSplit, baseline: Weights) -> PartlyLabelledObjective:
        ramp_steps = self.settings.learner.finetune_ramp * self.settings.finetune.steps
        return self._objective(split, PartlyLabelledModel.from_weights(baseline, self.device), ramp_steps)

    def add_methods(self, objective: PartlyLabelledObjective, taxonomy: Taxonomy) -> Curve:
        sweep = super().add_methods(objective, taxonomy)
        if self.settings.constraint.enabled:
            objective.add_constraint(self.frequencies(objective.split, taxonomy), self.settings.constraint)
        return sweep

    def finetune(
        self, split: LabelSplit, baseline: Weights, taxonomy: Taxonomy | None, checkpoint: Path
    ) -> Trained:
        trained = super().finetune(split, baseline, taxonomy, checkpoint)
        facts = trained.weights.description
        if "+Q" in facts["additions"]:
            facts["switch_step"] = switch_step(self.settings.constraint, trained.history)
        return trained

    def classifier(
        self, split: LabelSplit, model: PartlyLabelledModel, embed: Embed, taxonomy: Taxonomy
    ) -> Model:
        labelled, validation = (
            Labelled(embed(rows).cpu().numpy(), split.truth(self.images, rows))
            for rows in (split.labelled, split.validation)
        )
        weight, bias = model.classifier.scaled_weight().cpu(), model.classifier.bias.detach().cpu()
        return linear_model(model.classes, taxonomy, weight.numpy(), bias.numpy(), labelled, validation)

    def frequencies(self, split: LabelSplit, taxonomy: Taxonomy) -> Frequencies:
        return known_frequencies(self.settings.constraint, self.images, split, taxonomy, self.settings.seed)

    def _objective(
        self, split: LabelSplit, model: PartlyLabelledModel, ramp_steps: float
    ) -> PartlyLabelledObjective:
        return PartlyLabelledObjective(
            model=model,
            split=split,
            store=self.store,
            embed=self.embedder(split, model.backbone),
            learner=self.settings.learner,
            augmentation=self.settings.augment,
            distortion=self.settings.distort,
            ramp_steps=ramp_steps,
        )
