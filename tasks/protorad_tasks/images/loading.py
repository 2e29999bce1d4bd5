"""Load a dual encoder from two backbones or one CLIP-style model, by name or directory."""

from typing import Any

import numpy as np
import torch
import transformers

from protorad_schemas.images import ImagePreprocessing
from protorad_tasks.embedding.device import select_device_and_dtype
from protorad_tasks.embedding.pretrained import (
    load_backbone,
    load_cache_first,
    translate_loading_errors,
)
from protorad_tasks.images.dual_encoder import ClipDualEncoder, DualEncoder, ProjectedDualEncoder

_CLIP_ATTRIBUTES = ("get_text_features", "get_image_features", "text_model", "logit_scale")


def load_backbone_pair(
    text_name: str, vision_name: str, preprocessing: ImagePreprocessing, dimension: int
) -> DualEncoder:
    """The projection heads are randomly initialized."""
    with translate_loading_errors(text_name):
        text_model, tokenizer, _ = load_backbone(text_name)
    with translate_loading_errors(vision_name):
        vision_model = load_cache_first(_load_vision_model, vision_name).eval()
        encoder = ProjectedDualEncoder(
            getattr(text_model, "text_model", text_model),
            tokenizer,
            getattr(vision_model, "vision_model", vision_model),
            preprocessing,
            dimension,
        )
    return encoder.to(select_device_and_dtype()[0]).eval()


def load_clip_model(name: str, preprocessing: ImagePreprocessing | None = None) -> DualEncoder:
    with translate_loading_errors(name):
        model, tokenizer, missing_keys = load_backbone(name)
        if missing_keys or not all(hasattr(model, attribute) for attribute in _CLIP_ATTRIBUTES):
            raise ValueError("It is not a complete CLIP-style image-text model.")
        size = model.config.vision_config.image_size
        encoder = ClipDualEncoder(model, tokenizer, preprocessing or load_preprocessing(name, size))
    return encoder.to(select_device_and_dtype()[0]).eval()


def load_preprocessing(name: str, size: int) -> ImagePreprocessing:
    """Read only the mean and std, because instantiating an image processor can need remote code."""
    load_config = transformers.ImageProcessingMixin.get_image_processor_dict
    with translate_loading_errors(name):
        try:
            config, _ = load_cache_first(load_config, name)
        except OSError:
            return ImagePreprocessing(size=size)
        values = {key: config.get(f"image_{key}") for key in ("mean", "std")}
        statistics = {key: np.ravel(value).tolist() for key, value in values.items() if value}
        return ImagePreprocessing(size=size, **statistics)


def _load_vision_model(name: str, **options: Any) -> Any:
    # AutoModel does not forward `local_files_only` to its lookup of an adapter config.
    adapter_kwargs = {"local_files_only": options["local_files_only"]}
    return transformers.AutoModel.from_pretrained(
        name, dtype=torch.float32, adapter_kwargs=adapter_kwargs, **options
    )
