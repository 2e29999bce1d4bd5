import io

import numpy as np
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from protorad_schemas.errors import InputError
from protorad_tasks.images.decoding import decode_image, is_image_file

from support import make_dicom_image
from support.images import serialize_image

GRADIENT = np.tile(np.linspace(0, 255, 32).round().astype(np.uint8), (32, 1))
FILES = {
    "PNG": serialize_image(GRADIENT),
    "JPEG": serialize_image(GRADIENT, "JPEG"),
    "RGB PNG": serialize_image(np.dstack([GRADIENT] * 3)),
    "16-bit PNG": serialize_image(GRADIENT.astype(np.uint16) * 16),
    "DICOM": make_dicom_image(GRADIENT),
    "16-bit DICOM": make_dicom_image(GRADIENT.astype(np.uint16) * 16),
    "MONOCHROME1 DICOM": make_dicom_image(255 - GRADIENT, "MONOCHROME1"),
}


@pytest.mark.parametrize("file_format", FILES)
def test_image_is_detected_without_file_suffix(file_format):
    assert is_image_file("scan", io.BytesIO(FILES[file_format]))


def test_dicom_structured_report_is_not_an_image():
    report = make_dicom_image(GRADIENT, sop_class=pydicom.uid.BasicTextSRStorage)
    assert not is_image_file("a.dcm", io.BytesIO(report))


@pytest.mark.parametrize("file_format", FILES)
def test_all_formats_decode_to_the_same_pixels(file_format):
    pixels = decode_image(io.BytesIO(FILES[file_format]), 32)
    assert abs(pixels[..., 0].astype(int) - GRADIENT).max() <= 3


@settings(max_examples=60)
@given(st.sampled_from(["PNG", "JPEG", "DICOM"]), st.data())
def test_corrupt_image_decodes_or_raises_without_header_values(file_format, data):
    content = FILES[file_format]
    offset = data.draw(st.integers(0, len(content) - 1))
    suffix = data.draw(st.sampled_from([b"", b"\xff" + content[offset + 1 :]]))
    try:
        assert decode_image(io.BytesIO(content[:offset] + suffix), 32).shape[:2] == (32, 32)
    except InputError as error:
        assert "Quillfeather" not in str(error)
