"""A dilated convolutional network over token embeddings (Strubell et al. 2017, ID-CNN)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

DILATIONS = (1, 2, 4, 1, 2, 1)
# This many padding rows between two texts keep each text's result independent of the other.
PADDING_LENGTH = max(DILATIONS)


class ConvolutionalNetwork(nn.Module):
    def __init__(self, width: int, class_count: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(3 * width, width) for _ in DILATIONS)
        self.output = nn.Linear(width, class_count)
        self._dropout = dropout

    def forward(self, states: Tensor, is_token: Tensor) -> Tensor:
        """Return the logits of a batch of texts that are concatenated with padding rows."""
        for layer, dilation in zip(self.layers, DILATIONS, strict=True):
            inputs = functional.layer_norm(states, states.shape[1:]) * is_token
            window = torch.cat([inputs.roll(dilation, 0), inputs, inputs.roll(-dilation, 0)], 1)
            states = states + functional.relu(layer(window))
        return self.output(functional.layer_norm(states, states.shape[1:]))
