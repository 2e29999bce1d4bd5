"""Gradient steps for any model and loss: device, mixed precision, optimizer and schedule."""

from collections.abc import Iterable
from typing import Any

import torch
from transformers import get_linear_schedule_with_warmup

from protorad_tasks.embedding.device import select_device_and_dtype

_WARMUP_FRACTION = 0.05


class FineTuner:
    """Trains the parameters of `model` that require gradients, with AdamW.

    With `step_count`, the learning rate has linear warmup and decay. Otherwise it is constant.
    """

    def __init__(
        self,
        model: Any,
        *,
        learning_rate: float,
        weight_decay: float = 0.01,
        gradient_clip: float | None = None,
        step_count: int | None = None,
    ) -> None:
        self.device, self._dtype = select_device_and_dtype(training=True)
        self.model = model.to(self.device)
        self._learning_rate = learning_rate
        self._gradient_clip = gradient_clip
        self._scaler = torch.amp.GradScaler(self.device, enabled=self._dtype == torch.float16)
        self._parameters = {name: p for name, p in model.named_parameters() if p.requires_grad}
        self._optimizer = torch.optim.AdamW(
            self._parameters.values(), learning_rate, weight_decay=weight_decay, fused=True
        )
        self._schedule = None
        if step_count:
            # Only the scheduler's function is used, so a checkpoint needs no scheduler state.
            (self._schedule,) = get_linear_schedule_with_warmup(
                self._optimizer, _WARMUP_FRACTION * step_count, step_count
            ).lr_lambdas

    def add_parameters(self, parameters: Iterable[torch.Tensor]) -> None:
        """Also optimize parameters outside the model, such as a classification head."""
        self._optimizer.param_groups[0]["params"] += parameters

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device, self._dtype, enabled=self._dtype != torch.float32)

    def apply_gradient_step(self, loss: torch.Tensor, step: int = 0) -> None:
        """Backpropagate `loss` and update the parameters. `step` indexes the schedule."""
        (group,) = self._optimizer.param_groups
        if self._schedule:
            # At the midpoint of the step, so that the first step has a nonzero learning rate.
            group["lr"] = self._learning_rate * self._schedule(step + 0.5)
        self._scaler.scale(loss).backward()
        if self._gradient_clip is not None:
            self._scaler.unscale_(self._optimizer)
            torch.nn.utils.clip_grad_norm_(group["params"], self._gradient_clip)
        self._scaler.step(self._optimizer)
        self._scaler.update()
        self._optimizer.zero_grad()

    def copy_weights(self) -> dict[str, torch.Tensor]:
        """Include buffers: batch normalization's statistics change without having gradients."""
        tensors = self._parameters | dict(self.model.named_buffers())
        return {name: tensor.detach().cpu().clone() for name, tensor in tensors.items()}

    def state_dict(self) -> dict[str, Any]:
        return {
            "weights": self.copy_weights(),
            "optimiser": self._optimizer.state_dict(),
            "scaler": self._scaler.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.model.load_state_dict(state["weights"], strict=False)
        self._optimizer.load_state_dict(state["optimiser"])
        if state.get("scaler"):  # empty unless the checkpoint was trained in fp16
            self._scaler.load_state_dict(state["scaler"])
