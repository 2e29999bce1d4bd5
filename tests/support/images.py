"""Synthetic images and embeddings."""

import io

import numpy as np
from PIL import Image


def make_pixels(*, is_positive, seed):
    """Return 32 by 32 pixels of noise. A positive image has bright bottom rows."""
    pixels = np.random.default_rng(seed).integers(0, 60, (32, 32), np.uint8)
    pixels[20:] += np.uint8(190 * is_positive)
    return pixels


def serialize_image(pixels, image_format="PNG"):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, image_format)
    return buffer.getvalue()


def make_png(*, is_positive, seed):
    return serialize_image(make_pixels(is_positive=is_positive, seed=seed))


def sample_unit_vectors(rng, shape, offset=0):
    """Normalize standard normal rows, after shifting their first coordinate by `offset`."""
    vectors = rng.normal(size=shape) + offset * np.eye(shape[1])[0]
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
