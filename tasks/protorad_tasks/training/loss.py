"""Equation 4 of Sehanobish et al. 2022, and the variants that the paper compares it with."""

import random
from statistics import fmean

import torch

from protorad_schemas.training_config import TRACE_WEIGHT, TrainingConfig
from protorad_tasks.training.episodes import Episode, EpisodeSampler


def compute_episode_loss(
    vectors: torch.Tensor, episode: Episode, config: TrainingConfig
) -> tuple[torch.Tensor, float]:
    """Return the loss, and the fraction of queries whose nearest class is the true one."""
    vectors = vectors * config.scale**0.5
    moments = [torch.var_mean(vectors[support], dim=0, correction=0) for support, _ in episode]
    variances, means = map(torch.stack, zip(*moments, strict=True))
    if config.variant == "isotropic":
        variances = variances.mean(1, keepdim=True).expand_as(variances)
    query_vectors = vectors[[index for _, queries in episode for index in queries]]
    labels = [class_index for class_index, (_, queries) in enumerate(episode) for _ in queries]
    y_true = torch.tensor(labels, device=vectors.device)
    distances = (query_vectors[:, None] - means).square().sum(2)
    distances = distances + TRACE_WEIGHT[config.variant] * variances.sum(1)
    loss = torch.nn.functional.cross_entropy(-distances, y_true)
    loss = loss + config.regulariser * variances.norm(dim=1).mean()
    return loss, (distances.argmin(1) == y_true).float().mean().item()


def compute_episode_accuracy(
    vectors: torch.Tensor, sampler: EpisodeSampler, config: TrainingConfig, episode_count: int
) -> float:
    """Return the mean query accuracy. `vectors` has one row for each of `sampler.mentions`."""
    rng = random.Random(config.seed)
    episodes = (sampler.sample_episode(rng) for _ in range(episode_count))
    return fmean(compute_episode_loss(vectors, episode, config)[1] for episode in episodes)
