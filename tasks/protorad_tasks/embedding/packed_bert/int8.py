"""An int8 linear kernel. On CPUs without bf16, it is twice as fast as fp32.

Naive int8 quantization is too inaccurate. This kernel centres and smooths its inputs, scales each
row separately (which also makes it batch-invariant), and keeps the outlier channels in fp32.
"""

import torch
from torch import Tensor

from protorad_tasks.embedding.packed_bert.linear import LinearKernel, OneDnnKernel

# Model-written. The kernels are calibrated on these texts, and then validated on them. Any edit
# changes the vectors that stored models depend on.
CALIBRATION_TEXTS = (
    "FINDINGS: The heart is mildly enlarged. Streaky opacities at both bases, likely atelectasis. "
    "No pleural effusion or pneumothorax. IMPRESSION: 1. Cardiomegaly. 2. A 6 mm nodule in the "
    "right upper lobe; follow-up CT in 6-12 months is recommended.",
    "L4-L5: Broad disc bulge and facet arthropathy, with moderate to severe left foraminal "
    "narrowing (unchanged since [DATE]).",
    "The ACL is completely torn, but the menisci and collateral ligaments are intact.",
    "We could not say whether it would rain, so everybody stayed at home.",
    "Partial-thickness tear of the supraspinatus cannot be excluded.",
    "History: cough, fever and chest pain for 3 days",
    "There is no evidence of acute fracture.",
    "Discussed with Dr. [NAME] by phone.",
    "Calcified granuloma, stable.",
    "Is the effusion larger?",
    "Low lung volumes",
    "Normal.",
    "None",
    "2.",
)
MIN_COSINE_SIMILARITY = 0.997

_CHANNELS_PER_OUTLIER = 24
# AVX2 accumulates pairs of products in 16 bits, which larger weights would overflow.
_MAX_QUANTIZED_WEIGHT = 64
_ZERO_POINT = 128


class Int8Kernel(LinearKernel):
    """The first call runs in fp32 and calibrates, so it must be for `CALIBRATION_TEXTS`."""

    _packed_weight: Tensor | None = None

    def __call__(self, inputs: Tensor) -> Tensor:
        if self._packed_weight is None:
            outputs = super().__call__(inputs)
            self._quantize_weights(inputs)
            return outputs
        outputs = self._outlier_kernel(inputs.index_select(1, self._outlier_channels))
        smoothed = torch.addcmul(self._input_shift, inputs, self._input_scale)
        row_maxima = torch.maximum(smoothed.amax(1, True), smoothed.amin(1, True).neg_())
        row_scales = row_maxima.add_(1e-20).div_(127)
        quantized = smoothed.mul_(1 / row_scales).add_(_ZERO_POINT + 0.5).to(torch.uint8)
        weights = self._packed_weight, self._weight_scales, self._weight_zero_points
        products = torch.ops.onednn.qlinear_pointwise(
            quantized, 1.0, _ZERO_POINT, *weights, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return outputs.addcmul_(products, row_scales)

    def _quantize_weights(self, inputs: Tensor) -> None:
        weight = self._weight
        mean = inputs.mean(0)
        deviations = inputs - mean
        std = deviations.square().mean(0).sqrt()
        # SmoothQuant (Xiao et al. 2023) with alpha 0.5 migrates half of each scale to the weights.
        input_scales = (std + std.mean() / 2).clamp(min=1e-6)
        smoothing = (input_scales / weight.square().mean(0).sqrt().clamp(min=1e-6)).sqrt()
        ranges = deviations.abs().amax(0) / smoothing
        outliers = ranges.topk(max(1, len(ranges) // _CHANNELS_PER_OUTLIER)).indices
        mean[outliers] = 0
        bias = self._bias + weight @ mean
        self._outlier_channels = outliers
        self._outlier_kernel = OneDnnKernel(weight[:, outliers].contiguous(), bias)
        self._input_scale = (1 / smoothing).index_fill(0, outliers, 0)
        self._input_shift = -mean * self._input_scale
        weight = weight * smoothing.index_fill(0, outliers, 0)
        self._weight_scales = weight.abs().amax(1).clamp(min=1e-20) / _MAX_QUANTIZED_WEIGHT
        self._weight_zero_points = torch.zeros(len(weight), dtype=torch.long)
        quantized = weight.div_(self._weight_scales[:, None]).round_().to(torch.int8)
        self._packed_weight = torch.ops.onednn.qlinear_prepack(quantized, None)
        del self._weight
