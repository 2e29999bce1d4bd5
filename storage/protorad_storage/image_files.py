"""Open image files, and cache their decoded pixels on disk between epochs."""

import math
import os
import tempfile
from pathlib import Path
from typing import BinaryIO

import numpy as np

from protorad_schemas.errors import InputError
from protorad_storage.object_store import ObjectStore

_NOT_FOUND_PROBLEM = "there is no file at the path in `image`; correct the path"


def open_local_image(directory: Path, relative_path: str) -> BinaryIO:
    # This also rejects pipes and devices, whose reads can block indefinitely.
    if not os.path.isfile(directory / relative_path):
        raise InputError(_NOT_FOUND_PROBLEM)
    try:
        return (directory / relative_path).open("rb")
    except PermissionError:
        raise InputError("permission to read the image is denied; change its mode") from None


def open_stored_image(store: ObjectStore, name: str) -> BinaryIO:
    if store.is_local:
        return open_local_image(Path(store.root), name)
    try:
        return store.open_reader(name)
    except FileNotFoundError:
        raise InputError(_NOT_FOUND_PROBLEM) from None


class ImageCache:
    """Backed by an unlinked file, so no pixels outlive the process, even if it is killed."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._entries: dict[int, tuple[int, tuple[int, ...]]] = {}  # byte offset and shape

    def write_image(self, row: int, image: np.ndarray) -> None:
        self._entries[row] = self._file.seek(0, os.SEEK_END), image.shape
        self._file.write(image.tobytes())

    def read_image(self, row: int) -> np.ndarray:
        offset, shape = self._entries[row]
        self._file.seek(offset)
        return np.frombuffer(self._file.read(math.prod(shape)), np.uint8).reshape(shape)

    def close(self) -> None:
        self._file.close()
