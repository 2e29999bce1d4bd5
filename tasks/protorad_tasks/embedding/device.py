"""Device and precision selection, and host-to-device copies."""

import numpy as np
import torch


def select_device_and_dtype(*, training: bool = False) -> tuple[str, torch.dtype]:
    if torch.cuda.is_available():
        # Training prefers bf16 because, unlike fp16, it needs no loss scaling.
        use_bf16 = training and torch.cuda.is_bf16_supported(including_emulation=False)
        return "cuda", torch.bfloat16 if use_bf16 else torch.float16
    capabilities = torch.cpu.get_capabilities()
    has_bf16 = capabilities.get("avx512_bf16") or capabilities.get("amx_bf16")
    return "cpu", torch.bfloat16 if has_bf16 else torch.float32


def copy_to_device(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """Copy through pinned memory, which makes a CUDA transfer asynchronous."""
    tensor = torch.from_numpy(array)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor
