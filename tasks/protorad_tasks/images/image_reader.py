"""Decode and encode the images that a table's `image` column names."""

import hashlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
import polars as pl

from protorad_schemas.errors import InputError
from protorad_tasks.images.decoding import decode_image
from protorad_tasks.images.pairs import add_vectors, flag_problem
from protorad_tasks.progress import report_progress

if TYPE_CHECKING:
    from protorad_tasks.images.dual_encoder import DualEncoder

_PROGRESS_INTERVAL = 500

type OpenFile = Callable[[str], BinaryIO]


class ImageReader:
    """Yields the row number and pixels of each readable image, and records the others' errors."""

    def __init__(self, rows: pl.DataFrame, open_file: OpenFile, size: int) -> None:
        """`rows` has the columns `row`, `problem` and `image`."""
        self._rows = flag_problem(rows, pl.col("image").is_null(), "`image` is empty")
        self._open_file = open_file
        self._size = size
        self._problems: dict[int, str] = {}
        self.digests: dict[int, str] = {}

    def __iter__(self) -> Iterator[tuple[int, np.ndarray]]:
        valid_rows = self._rows.filter(pl.col("problem").is_null())
        for index, (row, path) in enumerate(valid_rows["row", "image"].iter_rows()):
            if index and not index % _PROGRESS_INTERVAL:
                report_progress("images", "reading", index, valid_rows.height)
            try:
                with self._open_file(path) as stream:
                    image = decode_image(stream, self._size)
            except InputError as error:
                self._problems[row] = str(error)
                continue
            self.digests[row] = hashlib.sha256(image.tobytes()).hexdigest()[:16]
            yield row, image

    def get_rows(self) -> pl.DataFrame:
        """After iteration, return the rows, each with a `digest` or a `problem`."""
        digest, problem = (
            pl.col("row").replace_strict(by_row, default=None, return_dtype=pl.String)
            for by_row in (self.digests, self._problems)
        )
        return self._rows.with_columns(pl.coalesce("problem", problem), digest=digest)


def encode_image_rows(
    rows: pl.DataFrame, open_file: OpenFile, encoder: DualEncoder
) -> pl.DataFrame:
    """Add `digest` and `image_vector`, or set `problem` where the image is unreadable."""
    reader = ImageReader(rows, open_file, encoder.preprocessing.size)
    vectors = encoder.encode_images(image for _, image in reader)
    return add_vectors(reader.get_rows(), "image_vector", reader.digests, vectors)
