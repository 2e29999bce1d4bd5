"""What all epoch-based trainers share: validation, early stopping and resumable state."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import torch

from protorad_schemas.errors import InputError
from protorad_tasks.training.optimization import FineTuner


class EpochTrainer(ABC):
    """Validates before training and after each epoch, and retains the best epoch's weights.

    The constructor computes the first validation metric, so a subclass calls it last.
    """

    metric_name: str
    history_key: str  # the checkpoint key of `metric_history`
    higher_is_better: bool

    def __init__(
        self, fine_tuner: FineTuner, *, max_epochs: int, patience: int | None = None
    ) -> None:
        self.fine_tuner = fine_tuner
        self.max_epochs = max_epochs
        self._patience = patience or math.inf
        self.metric_history = [self._validate_model()]
        self._best_weights = fine_tuner.copy_weights()

    @abstractmethod
    def _train_epoch(self, on_progress: Callable[[float], None]) -> None:
        """Train for one epoch, and report the completed fraction of it after each step.

        Seed every generator from `self.epoch`, so that resuming does not change the result.
        """

    @abstractmethod
    def _compute_metric(self) -> float:
        """Return the validation metric. Runs in evaluation mode, without gradients."""

    @property
    def epoch(self) -> int:
        return len(self.metric_history) - 1

    @property
    def best_metric(self) -> float:
        return max(self.metric_history) if self.higher_is_better else min(self.metric_history)

    @property
    def best_epoch(self) -> int:
        return self.metric_history.index(self.best_metric)

    @property
    def is_finished(self) -> bool:
        return self.epoch >= self.max_epochs or self.epoch - self.best_epoch >= self._patience

    def run_epoch(self, on_progress: Callable[[float], None] = lambda _: None) -> None:
        self.fine_tuner.model.train()
        self._train_epoch(on_progress)
        metric = self._validate_model()
        if not math.isfinite(metric):
            raise InputError(
                f"Training diverged: the validation {self.metric_name} is {metric}. "
                "Start again with a lower --learning-rate."
            )
        self.metric_history.append(metric)
        if self.best_epoch == self.epoch:
            self._best_weights = self.fine_tuner.copy_weights()

    def restore_best_weights(self) -> None:
        self.fine_tuner.model.load_state_dict(self._best_weights, strict=False)

    def state_dict(self) -> dict[str, Any]:
        progress = {"best": self._best_weights, self.history_key: self.metric_history}
        return self.fine_tuner.state_dict() | progress

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.fine_tuner.load_state_dict(state)
        self._best_weights = state["best"]
        self.metric_history = state[self.history_key]

    def _validate_model(self) -> float:
        self.fine_tuner.model.eval()
        with torch.no_grad():
            return self._compute_metric()
