"""Table 3's baselines: a classifier fine-tuned on one finding's examples, or on all findings'."""

import random
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from protorad_schemas.encoder import Passage
from protorad_schemas.training_config import TrainingConfig
from protorad_tasks.embedding.encoder import Encoder
from protorad_tasks.training.meta_trainer import create_trainable_encoder

from benchmarks.paper.downstream import average_by_column, compute_test_f1, draw_split
from benchmarks.paper.runs import get_cache_path, load_or_compute
from benchmarks.paper.scoring import FewShotTask

BATCH_SIZE = 16  # segments
STEP_FRACTION = 0.2  # each finding's step count, relative to that of meta-training


def evaluate_baseline(
    tasks: Sequence[FewShotTask], config: TrainingConfig, *, multi_task: bool
) -> dict[str, float]:
    """Each support set needs a separate training run, so `config.seed` also selects the draw."""
    scores = []
    for group in [tasks] if multi_task else [[task] for task in tasks]:
        path = get_cache_path("baselines", group, config, BATCH_SIZE, STEP_FRACTION)
        scores += load_or_compute(path, partial(_fine_tune_and_score, group, config))
    return average_by_column(tasks, scores)


def _fine_tune_and_score(tasks: Sequence[FewShotTask], config: TrainingConfig) -> list[float]:
    step_count = len(tasks) * max(1, round(STEP_FRACTION * config.epochs * config.episodes))
    config = replace(config, epochs=1, episodes=step_count)
    encoder, fine_tuner = create_trainable_encoder(config, "mention")
    heads = [torch.nn.Linear(encoder.dimension, 1, device=fine_tuner.device) for _ in tasks]
    # Initialized to zero, because a few steps cannot overcome a random initialization.
    fine_tuner.add_parameters([torch.nn.init.zeros_(p) for h in heads for p in h.parameters()])
    splits = [draw_split(task, config.seed) for task in tasks]
    has_passages = [task.rows["passages"].list.len().to_numpy() > 0 for task in tasks]
    rng = random.Random(config.seed)
    fine_tuner.model.train()
    for step in range(step_count):
        index = step % len(tasks)
        task = tasks[index]
        support_rows = np.flatnonzero(splits[index][0] & has_passages[index]).tolist()
        batch = rng.sample(support_rows, min(BATCH_SIZE, len(support_rows)))
        with fine_tuner.autocast():
            logits = _compute_logits(task, batch, encoder, heads[index])
        targets = torch.tensor(task.labels[batch] != task.negative_class_index).to(logits)
        fine_tuner.apply_gradient_step(binary_cross_entropy_with_logits(logits, targets), step)
    fine_tuner.model.eval()
    scores = []
    for task, head, (_, is_test), mask in zip(tasks, heads, splits, has_passages, strict=True):
        test_rows = np.flatnonzero(is_test & mask)
        with torch.no_grad(), fine_tuner.autocast():
            logits = _compute_logits(task, test_rows.tolist(), encoder, head)
        predicted = np.full(task.rows.height, task.negative_class_index)
        predicted[test_rows[(logits > 0).cpu().numpy()]] = 1 - task.negative_class_index
        scores.append(compute_test_f1(task, predicted, is_test))
    return scores


def _compute_logits(
    task: FewShotTask, rows: list[int], encoder: Encoder, head: torch.nn.Linear
) -> torch.Tensor:
    """As in protorad's scorer, a segment's logit is the maximum over its mentions."""
    bags = task.rows["passages"][rows].to_list()
    vectors = encoder.encode_with_gradients([Passage(**passage) for bag in bags for passage in bag])
    # Unit vectors are rescaled to the magnitude of hidden states, which a linear head expects.
    logits = head(vectors * encoder.dimension**0.5).float().squeeze(1)
    return torch.stack([chunk.max() for chunk in logits.split([len(bag) for bag in bags])])
