"""Select the packed BERT's kernels and batch shape for the hardware."""

from typing import NamedTuple

import torch

from protorad_tasks.embedding.device import select_device_and_dtype
from protorad_tasks.embedding.packed_bert import attention
from protorad_tasks.embedding.packed_bert.int8 import Int8Kernel
from protorad_tasks.embedding.packed_bert.linear import LinearKernel, OneDnnKernel

# Small enough for a batch's hidden states to stay in one core's cache.
_CPU_TOKENS_PER_BATCH = 512


class KernelConfig(NamedTuple):
    device: str
    dtype: torch.dtype
    linear: type[LinearKernel]
    plan_attention: attention.AttentionPlanner
    tokens_per_batch: int
    row_multiple: int  # a batch's row count is padded to a multiple of this


CUDA_KERNELS = KernelConfig("cuda", torch.float16, LinearKernel, attention.plan_padded, 65536, 8)


@torch.inference_mode()
def is_kernel_usable(kernel_type: type[LinearKernel]) -> bool:
    """Compare a kernel with torch's public operators on a small input.

    The oneDNN kernels call private operators, which any torch release may remove or change.
    """
    weight, inputs = torch.randn(2, 48, 48, generator=torch.Generator().manual_seed(0))
    expected = LinearKernel(weight, weight[0]).apply_with_gelu(inputs)
    try:
        kernel = kernel_type(weight, weight[0])
        kernel(inputs)  # the int8 kernel calibrates on its first call
        outputs = [kernel.apply_with_gelu(inputs), torch.nn.functional.gelu(kernel(inputs))]
        return all((output - expected).norm() < 0.05 * expected.norm() for output in outputs)
    except (AttributeError, RuntimeError, TypeError):
        return False


def select_kernels(*, allow_int8: bool = True) -> KernelConfig:
    device, dtype = select_device_and_dtype()
    if device == CUDA_KERNELS.device:
        return CUDA_KERNELS
    capabilities = torch.cpu.get_capabilities()
    linear = LinearKernel
    # oneDNN's AVX kernels round a row identically at every batch size. Other kernels are not known
    # to, so their batches all have the same size.
    row_multiple = _CPU_TOKENS_PER_BATCH
    if capabilities.get("avx2") and is_kernel_usable(OneDnnKernel):
        use_int8 = allow_int8 and dtype == torch.float32 and is_kernel_usable(Int8Kernel)
        linear = Int8Kernel if use_int8 else OneDnnKernel
        row_multiple = row_multiple if capabilities.get("amx_bf16") else 32
    plan_attention = attention.plan_bmm if dtype == torch.bfloat16 else attention.plan_fused
    return KernelConfig(device, dtype, linear, plan_attention, _CPU_TOKENS_PER_BATCH, row_multiple)
