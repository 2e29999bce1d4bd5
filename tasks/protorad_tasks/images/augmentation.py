"""The paper's augmentations: a resized crop, an affine transform and colour jitter.

The paper gives no ranges. These are mild, and there is no flip, because reports state laterality.
"""

import torch

from protorad_tasks.ingestion.readers.message import require_extra


def augment_images(pixels: torch.Tensor) -> torch.Tensor:
    """Transform each image of an (N, 3, size, size) batch in [0, 1] independently."""
    with require_extra("images", "images"):
        from torchvision.transforms import v2

    transform = v2.Compose(
        [
            v2.RandomResizedCrop(pixels.shape[-1], scale=(0.8, 1.0), ratio=(1 / 1.1, 1.1)),
            v2.RandomAffine(
                10, translate=(0.05, 0.05), shear=5, interpolation=v2.InterpolationMode.BILINEAR
            ),
            v2.ColorJitter(brightness=0.2, contrast=0.2, saturation=0.2),
        ]
    )
    return torch.stack([transform(image) for image in pixels])
