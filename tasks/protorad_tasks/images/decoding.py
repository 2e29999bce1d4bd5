"""Decode PNG, JPEG and DICOM files to square pixel arrays, discarding all header data.

Error messages become quarantine reasons, so they quote nothing from the file.
"""

import io
import logging
import warnings
from contextlib import suppress
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from protorad_schemas.errors import InputError
from protorad_tasks.ingestion.readers import limits
from protorad_tasks.ingestion.readers.message import require_extra

if TYPE_CHECKING:
    from PIL.Image import Image

_MAX_PIXEL_COUNT = 80_000_000
_MIN_SIDE_LENGTH = 16
_INVALID_SIZE_PROBLEM = (
    f"the image must be at least {_MIN_SIDE_LENGTH} pixels wide and high, and have at most "
    f"{_MAX_PIXEL_COUNT:,} pixels; resize it"
)
_PNG_JPEG_SIGNATURES = (b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff")
_STRUCTURED_REPORT_UID_PREFIX = b"1.2.840.10008.5.1.4.1.1.88."
_DEFLATED_TRANSFER_SYNTAX_UID = b"1.2.840.10008.1.2.1.99"


def require_image_libraries() -> None:
    with require_extra("images", "images"):
        import PIL  # noqa: F401
        import pydicom  # noqa: F401


def is_image_file(name: str, stream: BinaryIO) -> bool:
    """Return True for an image, even a corrupt one, and False for a report."""
    header = stream.read(1024)
    if _is_dicom(header):
        return _STRUCTURED_REPORT_UID_PREFIX not in header
    has_image_suffix = name.lower().endswith((".png", ".jpg", ".jpeg"))
    return has_image_suffix or header.startswith(_PNG_JPEG_SIGNATURES)


def decode_image(stream: BinaryIO, size: int) -> np.ndarray:
    """Return uint8 of shape (size, size, 1 or 3), uncropped: findings can lie at the edges."""
    from PIL.Image import Resampling

    if stream.seek(0, io.SEEK_END) > limits.MAX_DOCUMENT_BYTES:
        raise InputError("the image is larger than 256 MiB; send a smaller one")
    stream.seek(0)
    content = stream.read()
    if not (content.startswith(_PNG_JPEG_SIGNATURES) or _is_dicom(content)):
        raise InputError("the image is not PNG, JPEG or DICOM; convert it")
    logging.getLogger("pydicom").disabled = True  # its log and its warnings quote header values
    try:
        with warnings.catch_warnings(action="ignore"):
            image = _decode_dicom(content) if _is_dicom(content) else _decode_png_or_jpeg(content)
            pixels = np.atleast_3d(np.asarray(image.resize((size, size), Resampling.BICUBIC)))
    except InputError:
        raise
    except Exception:  # decoders raise many exception types for corrupt files
        raise InputError("the image is corrupt or truncated; export it again") from None
    if (pixels == pixels[0, 0]).all():
        raise InputError("the image is blank; export it again")
    return pixels[..., :1] if (pixels == pixels[..., :1]).all() else pixels


def _is_dicom(content: bytes) -> bool:
    return content[128:132] == b"DICM"


def _decode_png_or_jpeg(content: bytes) -> Image:
    from PIL import Image, ImageOps

    try:
        source = Image.open(io.BytesIO(content), formats=("PNG", "JPEG"))
    except Image.DecompressionBombError:
        raise InputError(_INVALID_SIZE_PROBLEM) from None
    _validate_size(*source.size)
    image = ImageOps.exif_transpose(source)
    if image.mode.startswith("I"):  # Pillow would clip 16-bit values to 8 bits
        return Image.fromarray(_rescale_to_uint8(np.asarray(image)))
    return image if image.mode == "L" else image.convert("RGB")


def _decode_dicom(content: bytes) -> Image:
    """Apply the lookup tables and the photometric interpretation, as a DICOM viewer does."""
    import pydicom
    from PIL import Image
    from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi_lut

    # pydicom would inflate the entire file before its size could be validated.
    if _DEFLATED_TRANSFER_SYNTAX_UID in content[:1024]:
        raise InputError("the DICOM file is deflated; send it uncompressed")
    dataset = pydicom.dcmread(io.BytesIO(content))
    if "PixelData" not in dataset:
        raise InputError("the DICOM file has no pixel data, or is truncated; export it again")
    if int(dataset.get("NumberOfFrames") or 1) > 1:
        raise InputError("the DICOM file has several frames; send a single frame")
    _validate_size(dataset.Columns, dataset.Rows)
    _require_decoder(dataset.file_meta.TransferSyntaxUID)
    pixels = dataset.pixel_array
    interpretation = dataset.PhotometricInterpretation
    if interpretation == "PALETTE COLOR":
        pixels = apply_color_lut(pixels, dataset)[..., :3]
    elif pixels.ndim == 2:
        pixels = apply_voi_lut(apply_modality_lut(pixels, dataset), dataset)
    pixels = pixels if pixels.dtype == np.uint8 else _rescale_to_uint8(pixels)
    return Image.fromarray(255 - pixels if interpretation == "MONOCHROME1" else pixels)


def _require_decoder(transfer_syntax: Any) -> None:
    from pydicom.pixels import get_decoder

    with suppress(NotImplementedError):
        if get_decoder(transfer_syntax).is_available:
            return
    raise InputError(
        "no decoder for the DICOM file's compression is installed; "
        "run `pip install python-gdcm`, or send it uncompressed"
    )


def _validate_size(width: int, height: int) -> None:
    if width * height > _MAX_PIXEL_COUNT or min(width, height) < _MIN_SIDE_LENGTH:
        raise InputError(_INVALID_SIZE_PROBLEM)


def _rescale_to_uint8(pixels: np.ndarray) -> np.ndarray:
    shifted = pixels.astype(np.float32) - pixels.min()
    return (shifted * (255 / (shifted.max() or 1))).round().astype(np.uint8)
