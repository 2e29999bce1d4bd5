"""Linear-layer kernels, with an optional fused GELU."""

import torch
from torch import Tensor
from torch.nn import functional


class LinearKernel:
    """The portable kernel: it runs on any device, in the precision of the weights."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self._weight = weight
        self._bias = bias

    def __call__(self, inputs: Tensor) -> Tensor:
        return functional.linear(inputs, self._weight, self._bias)

    def apply_with_gelu(self, inputs: Tensor) -> Tensor:
        return torch.ops.aten.gelu_(self(inputs))


class OneDnnKernel(LinearKernel):
    """oneDNN's kernel. The weights are reordered for it once, instead of on every call."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__(torch.ops.mkldnn._reorder_linear_weight(weight, 512), bias)

    def __call__(self, inputs: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(inputs, self._weight, self._bias, "none", [], "")

    def apply_with_gelu(self, inputs: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(
            inputs, self._weight, self._bias, "gelu", [], "none"
        )
