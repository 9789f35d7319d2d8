"""Learning from partly labelled images, as the stages see it."""

from functools import partial
from pathlib import Path

import torch

from labelwarp.errors import LabelwarpError, choose
from labelwarp.model_file.graph import build_linear_classifier
from labelwarp.research.data.label_split import LabelSplit, split_labels
from labelwarp.research.data.store import ImageStore
from labelwarp.research.prototypes.linear import calibrated_head
from labelwarp.research.prototypes.scoring import Labelled
from labelwarp.research.tasks.embedding import embedder
from labelwarp.research.tasks.interface import EXAMPLES, Context, Deployable, Evaluation, Trained
from labelwarp.research.tasks.partly_labelled.comparison import compare_arms
from labelwarp.research.tasks.partly_labelled.constraint import known_frequencies, switch_step
from labelwarp.research.tasks.partly_labelled.learners import LEARNERS
from labelwarp.research.tasks.partly_labelled.model import PartlyLabelledModel
from labelwarp.research.tasks.partly_labelled.objective import PartlyLabelledObjective
from labelwarp.research.training.weights import Weights
from labelwarp.rows import spread
from labelwarp.taxonomy import Taxonomy


class PartlyLabelledTask:
    def __init__(self, context: Context) -> None:
        self._context = context

    def split(self, taxonomy: Taxonomy) -> LabelSplit:
        context, settings = self._context, self._context.settings
        learner = choose(LEARNERS, settings.learner.name, "learner")
        reconstructs = settings.constraint.enabled and settings.constraint.reconstruction_weight
        if settings.backbone.frozen and (learner.generative or reconstructs):
            raise LabelwarpError(
                "A frozen backbone learns nothing from a decoder. Set backbone.frozen to false, or choose "
                "another learner and set constraint.reconstruction_weight to 0."
            )
        split = split_labels(context.images, taxonomy, settings)
        if settings.constraint.enabled:
            known_frequencies(context, split, taxonomy)
        return split

    def read_split(self, path: Path) -> LabelSplit:
        return LabelSplit.load(path)

    def new_model(self, split: LabelSplit) -> PartlyLabelledModel:
        images, settings = self._context.images, self._context.settings
        sizes = {"latent": settings.learner.latent, "width": settings.learner.decoder_width}
        generator = sizes if LEARNERS[settings.learner.name].generative else None
        torch.manual_seed(settings.seed)
        model = PartlyLabelledModel(settings.backbone, images.images.shape[1], split.names(images), generator)
        return model.to(self._context.device)

    def pretrain(self, split: LabelSplit, checkpoint: Path) -> Trained:
        model = self.new_model(split)
        history = PartlyLabelledObjective(self._context, split, model, pretraining=True).pretrain(checkpoint)
        return Trained(model.to_weights(), history)

    def finetune(
        self, split: LabelSplit, baseline: Weights, taxonomy: Taxonomy | None, checkpoint: Path
    ) -> Trained:
        context, settings = self._context, self._context.settings
        torch.manual_seed(settings.seed)
        model = PartlyLabelledModel.from_weights(baseline, context.device)
        objective = PartlyLabelledObjective(context, split, model, pretraining=False)
        additions, sweep = [], []
        if taxonomy is not None and settings.warp.enabled:
            additions.append("+W")
            sweep = objective.add_warp(taxonomy)
        if taxonomy is not None and settings.constraint.enabled:
            additions.append("+Q")
            objective.add_constraint(taxonomy)

        history = objective.finetune(checkpoint, additions)
        switched = switch_step(settings.constraint, history) if "+Q" in additions else None
        weights = model.to_weights(additions=additions, compiled=objective.compiled, switch_step=switched)
        return Trained(weights, history, sweep)

    def evaluate(self, split: LabelSplit, control: Weights, model: Weights, taxonomy: Taxonomy) -> Evaluation:
        return compare_arms(self._context, split, control, model, taxonomy)

    @torch.no_grad()
    def deployable(self, split: LabelSplit, model: Weights, taxonomy: Taxonomy) -> Deployable:
        context, images = self._context, self._context.images
        network = PartlyLabelledModel.from_weights(model, context.device)
        embed = embedder(context, split, network.backbone, ImageStore(images.images, context.device))
        warp = network.frozen_warp()
        labelled, validation = (
            Labelled(warp(embed(rows)).cpu().numpy(), split.truth(images, rows))
            for rows in (split.labelled, split.validation)
        )
        network.cpu()
        weight, bias = network.classifier.scaled_weight().numpy(), network.classifier.bias.detach().numpy()
        head = calibrated_head(network.classes, taxonomy, weight, bias, labelled, validation)
        examples = images.images[spread(split.labelled, EXAMPLES)]
        return Deployable(
            network.backbone,
            network.frozen_warp(),
            examples,
            partial(build_linear_classifier, linear=head),
            head.probabilities,
        )
