import numpy as np
import pytest
import torch

from protorad_schemas.training_config import TrainingConfig
from protorad_tasks.training.loss import compute_episode_loss


@pytest.mark.parametrize("regulariser", [0, 0.1])
@pytest.mark.parametrize(
    ("variant", "trace_sign"), [("diagonal", 1), ("isotropic", 1), ("vanilla", 0), ("big", -1)]
)
def test_loss_matches_equation_4(variant, trace_sign, regulariser):
    vectors = np.random.default_rng(0).normal(size=(3, 6, 5))  # class, example, dimension
    support = vectors[:, :4]
    queries = vectors[:, 4:].reshape(6, 1, 5)
    traces = support.var(1).sum(1)
    logits = -((queries - support.mean(1)) ** 2).sum(2) - trace_sign * traces
    log_loss = (np.logaddexp.reduce(logits, axis=1) - logits[range(6), [0, 0, 1, 1, 2, 2]]).mean()
    norms = traces / 5**0.5 if variant == "isotropic" else np.linalg.norm(support.var(1), axis=1)
    episode = [(list(range(start, start + 4)), [start + 4, start + 5]) for start in (0, 6, 12)]
    config = TrainingConfig(variant=variant, regulariser=regulariser, scale=1)

    loss, _ = compute_episode_loss(torch.tensor(vectors.reshape(18, 5)), episode, config)

    assert loss.item() == pytest.approx(log_loss + regulariser * norms.mean())
