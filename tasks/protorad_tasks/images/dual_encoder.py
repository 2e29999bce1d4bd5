"""CLIP-style models: a text encoder and a vision encoder that share one embedding space."""

import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Any

import numpy as np
import polars as pl
import torch
from torch.nn.functional import normalize

from protorad_schemas.encoder import EncoderIdentity, Passage
from protorad_schemas.image_training import ImageTrainingConfig
from protorad_schemas.images import ImagePreprocessing
from protorad_tasks.embedding.encoder import Encoder

_BATCH_SIZE = 32
_INITIAL_TEMPERATURE = 0.07
_PADDING_MULTIPLE = 16
_MAX_FIXED_PADDING_LENGTH = 128


class DualEncoder(torch.nn.Module, ABC):
    """`forward_*` return unit vectors with gradients; `encode_*` return them as arrays."""

    preprocessing: ImagePreprocessing
    text_model: Any
    logit_scale: torch.Tensor

    def forward_texts(self, texts: Sequence[str]) -> torch.Tensor:
        return normalize(self._compute_text_features(texts).float())

    def forward_pixels(self, pixels: torch.Tensor) -> torch.Tensor:
        mean = pixels.new_tensor(self.preprocessing.mean)[:, None, None]
        std = pixels.new_tensor(self.preprocessing.std)[:, None, None]
        return normalize(self._compute_image_features((pixels - mean) / std).float())

    def collate_images(self, images: Iterable[np.ndarray]) -> torch.Tensor:
        """Convert uint8 images to an (N, 3, size, size) tensor in [0, 1]."""
        batch = np.stack([np.broadcast_to(image, (*image.shape[:2], 3)) for image in images])
        return torch.as_tensor(batch, device=self.logit_scale.device).permute(0, 3, 1, 2) / 255

    def encode_texts(self, texts: Sequence[str]) -> np.ndarray:
        return self._encode_batches(self.forward_texts, texts)

    def encode_images(self, images: Iterable[np.ndarray]) -> np.ndarray:
        return self._encode_batches(lambda b: self.forward_pixels(self.collate_images(b)), images)

    def get_head_weights(self) -> dict[str, torch.Tensor]:
        """Return the weights that belong to no component."""
        return {}

    @abstractmethod
    def get_components(self) -> dict[str, list[Any]]:
        """Return the objects that have `save_pretrained`, by subdirectory."""

    @abstractmethod
    def _compute_text_features(self, texts: Sequence[str]) -> torch.Tensor: ...

    @abstractmethod
    def _compute_image_features(self, pixels: torch.Tensor) -> torch.Tensor: ...

    @torch.no_grad()
    def _encode_batches[T](
        self, forward: Callable[[Sequence[T]], torch.Tensor], inputs: Iterable[T]
    ) -> np.ndarray:
        """Runs in float32, so that a score near a threshold does not depend on its batch."""
        self.eval()
        outputs = [forward(b).cpu().numpy() for b in batched(inputs, _BATCH_SIZE, strict=False)]
        return np.concatenate(outputs) if outputs else np.empty((0, 1), np.float32)


class ProjectedDualEncoder(DualEncoder):
    """Two arbitrary backbones, each mean-pooled and linearly projected.

    The attribute names of the modules and of `logit_scale` are stored as safetensors keys.
    """

    def __init__(
        self,
        text_model: Any,
        tokenizer: Any,
        vision_model: Any,
        preprocessing: ImagePreprocessing,
        dimension: int,
    ) -> None:
        super().__init__()
        self.preprocessing = preprocessing
        self.text_model = text_model
        self.vision_model = vision_model
        identity = EncoderIdentity("text encoder", "sentence", "")
        self._text_encoder = Encoder(text_model, tokenizer, identity, _PADDING_MULTIPLE)
        self._frozen_features: dict[str, torch.Tensor] = {}
        # A vision transformer needs this option to accept a size other than its pretraining size.
        parameters = inspect.signature(vision_model.forward).parameters
        self._vision_options = dict.fromkeys({"interpolate_pos_encoding"} & set(parameters), True)
        with torch.no_grad():
            features = self._pool_images(torch.zeros(1, 3, preprocessing.size, preprocessing.size))
        self.text_head = torch.nn.Linear(self._text_encoder.dimension, dimension, bias=False)
        self.vision_head = torch.nn.Linear(features.shape[1], dimension, bias=False)
        self.logit_scale = torch.nn.Parameter(torch.tensor(-math.log(_INITIAL_TEMPERATURE)))

    def get_components(self) -> dict[str, list[Any]]:
        tokenizer = self._text_encoder.tokenizer
        return {"text": [self.text_model, tokenizer], "vision": [self.vision_model]}

    def get_head_weights(self) -> dict[str, torch.Tensor]:
        prefixes = ("text_model.", "vision_model.")
        return {key: w for key, w in self.state_dict().items() if not key.startswith(prefixes)}

    def _compute_text_features(self, texts: Sequence[str]) -> torch.Tensor:
        pool_passages = self._text_encoder.encode_with_gradients
        if not self.training or any(w.requires_grad for w in self.text_model.parameters()):
            return self.text_head(pool_passages([Passage(text) for text in texts]))
        # The backbone is entirely frozen, so each text is encoded only once.
        if uncached := [text for text in dict.fromkeys(texts) if text not in self._frozen_features]:
            self.text_model.eval()
            features = pool_passages([Passage(text) for text in uncached])
            self._frozen_features.update(zip(uncached, features, strict=True))
        return self.text_head(torch.stack([self._frozen_features[text] for text in texts]))

    def _compute_image_features(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.vision_head(self._pool_images(pixels))

    def _pool_images(self, pixels: torch.Tensor) -> torch.Tensor:
        if getattr(self.vision_model.config, "num_channels", 3) == 1:
            pixels = pixels.mean(1, keepdim=True)
        states = self.vision_model(pixel_values=pixels, **self._vision_options).last_hidden_state
        return states.mean((2, 3) if states.ndim == 4 else 1)  # a feature map, or patch tokens


class ClipDualEncoder(DualEncoder):
    """A model that was pretrained with both encoders, such as CLIP or SigLIP."""

    def __init__(self, model: Any, tokenizer: Any, preprocessing: ImagePreprocessing) -> None:
        super().__init__()
        self.preprocessing = preprocessing
        self.model = model
        self.text_model = model.text_model
        self.logit_scale = model.logit_scale
        self._tokenizer = tokenizer
        self._max_length = min(
            tokenizer.model_max_length, model.config.text_config.max_position_embeddings
        )

    def get_components(self) -> dict[str, list[Any]]:
        return {"both": [self.model, self._tokenizer]}

    def _compute_text_features(self, texts: Sequence[str]) -> torch.Tensor:
        tokens = self._tokenizer(
            list(texts),
            # SigLIP pools at the last position, even if it holds a padding token.
            padding="max_length" if self._max_length <= _MAX_FIXED_PADDING_LENGTH else "longest",
            truncation=True,
            max_length=self._max_length,
            return_token_type_ids=False,
            return_tensors="pt",
        )
        return self.model.get_text_features(**tokens.to(self.logit_scale.device)).pooler_output

    def _compute_image_features(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.model.get_image_features(pixel_values=pixels).pooler_output


@dataclass(frozen=True)
class ImageModel:
    encoder: DualEncoder
    pairs: pl.DataFrame  # PAIRS; empty for a model that `captions train` did not write
    training_config: ImageTrainingConfig
