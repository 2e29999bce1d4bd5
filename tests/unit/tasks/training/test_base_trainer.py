import math

import pytest
import torch

from protorad_schemas.errors import InputError
from protorad_tasks.training.base_trainer import EpochTrainer
from protorad_tasks.training.optimization import FineTuner


class ScriptedTrainer(EpochTrainer):
    """Sets its one weight to the epoch number, and returns predefined validation losses."""

    metric_name = "loss"
    history_key = "losses"
    higher_is_better = False

    def __init__(self, losses, patience=None):
        self.model = torch.nn.Linear(1, 1)
        self._losses = iter(losses)
        fine_tuner = FineTuner(self.model, learning_rate=0)
        super().__init__(fine_tuner, max_epochs=len(losses) - 1, patience=patience)

    def train_until_finished(self):
        while not self.is_finished:
            self.run_epoch()

    def _train_epoch(self, on_progress):
        torch.nn.init.constant_(self.model.weight, self.epoch + 1)

    def _compute_metric(self):
        return next(self._losses)


@pytest.mark.parametrize(("patience", "expected_epoch"), [(2, 3), (None, 5)])
def test_training_stops_early_only_with_patience(patience, expected_epoch):
    trainer = ScriptedTrainer([3, 1, 2, 1, 2, 2], patience)
    trainer.train_until_finished()
    assert trainer.epoch == expected_epoch


def test_best_epoch_weights_are_restored():
    trainer = ScriptedTrainer([3, 2, 1, 2])
    trainer.train_until_finished()
    trainer.restore_best_weights()
    assert trainer.model.weight.item() == trainer.best_epoch == 2


def test_non_finite_metric_raises_divergence_error():
    with pytest.raises(InputError, match="Training diverged"):
        ScriptedTrainer([3, math.nan]).run_epoch()


def test_checkpoint_without_scaler_state_loads():
    """Release 0.1.0 wrote image model checkpoints without the `scaler` key."""
    trainer = ScriptedTrainer([3, 1])
    trainer.run_epoch()
    state = trainer.state_dict()
    del state["scaler"]
    resumed = ScriptedTrainer([3, 1])

    resumed.load_state_dict(state)

    assert resumed.metric_history == [3, 1]
