"""Contrastive training of a dual encoder."""

import math
from collections.abc import Callable
from itertools import takewhile

import numpy as np
import polars as pl
import torch
from torch.nn.functional import cross_entropy

from protorad_schemas.image_training import TRAIN, VALIDATION, ImageTrainingConfig
from protorad_tasks.images.augmentation import augment_images
from protorad_tasks.images.dual_encoder import DualEncoder
from protorad_tasks.images.pairs import join_sentences
from protorad_tasks.training.base_trainer import EpochTrainer
from protorad_tasks.training.optimization import FineTuner

_MAX_LOGIT_SCALE = 100  # as in CLIP


def freeze_first_layers(model: torch.nn.Module, layer_count: int) -> None:
    """Also freeze the preceding modules, such as embeddings; if no layer remains, freeze all."""
    layer_lists = [module for module in model.modules() if isinstance(module, torch.nn.ModuleList)]
    if layer_count and layer_lists:
        first_trainable = next(max(layer_lists, key=len)[layer_count:].parameters(), None)
        for parameter in takewhile(lambda p: p is not first_trainable, model.parameters()):
            parameter.requires_grad = False


class ContrastiveTrainer(EpochTrainer):
    metric_name = "loss"
    history_key = "losses"
    higher_is_better = False

    def __init__(
        self,
        encoder: DualEncoder,
        pairs: pl.DataFrame,
        read_image: Callable[[int], np.ndarray],
        config: ImageTrainingConfig,
    ) -> None:
        """`read_image` returns the pixels for a `row` of `pairs`."""
        self.encoder = encoder
        self.config = config
        self._pairs = pairs
        self._read_image = read_image
        freeze_first_layers(encoder.text_model, config.frozen_layers)
        fine_tuner = FineTuner(encoder, learning_rate=config.learning_rate)
        super().__init__(fine_tuner, max_epochs=config.epochs)

    def _train_epoch(self, on_progress: Callable[[float], None]) -> None:
        config = self.config
        rng = np.random.default_rng([config.seed, self.epoch])
        torch.manual_seed(int(rng.integers(1 << 62)))
        batches = self._create_batches(TRAIN, rng)
        for step, batch in enumerate(batches, start=1):
            texts = join_sentences(batch)
            for index, sentences in enumerate(batch["sentences"].to_list()):
                if rng.random() < config.single_sentences:
                    texts[index] = sentences[rng.integers(len(sentences))]
            loss = self._compute_loss(batch, texts, augment=config.augment)
            self.fine_tuner.apply_gradient_step(loss)
            on_progress(step / len(batches))

    def _compute_metric(self) -> float:
        batches = self._create_batches(VALIDATION, np.random.default_rng(self.config.seed))
        return float(np.mean([self._compute_loss(b, join_sentences(b)).item() for b in batches]))

    def _create_batches(self, split: str, rng: np.random.Generator) -> list[pl.DataFrame]:
        """Batches have near-equal sizes of at least two, because one pair has no negatives."""
        pairs = self._pairs.filter(part=split)
        batch_count = min(math.ceil(pairs.height / self.config.batch_size), pairs.height // 2)
        return [pairs[rows] for rows in np.array_split(rng.permutation(pairs.height), batch_count)]

    def _compute_loss(
        self, batch: pl.DataFrame, texts: list[str], *, augment: bool = False
    ) -> torch.Tensor:
        """CLIP's symmetric cross-entropy over the batch's image-text similarities."""
        pixels = self.encoder.collate_images(map(self._read_image, batch["row"]))
        pixels = augment_images(pixels) if augment else pixels
        with self.fine_tuner.autocast():
            image_vectors = self.encoder.forward_pixels(pixels)
            text_vectors = self.encoder.forward_texts(texts)
        scale = self.encoder.logit_scale.exp().clamp(max=_MAX_LOGIT_SCALE)
        logits = image_vectors @ text_vectors.T * scale
        targets = torch.arange(len(logits), device=logits.device)
        return (cross_entropy(logits, targets) + cross_entropy(logits.T, targets)) / 2
