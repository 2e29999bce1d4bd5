"""Reading input files in batches of rows. It needs neither a workspace nor Prefect.

The classes are plain because they hold identifiers, which Dask would log with a dataclass's repr,
and because Prefect traverses dataclasses, of which a backfill would have a million.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from operator import attrgetter

import numpy as np

from protorad_schemas.errors import TransientError, redact_exception
from protorad_schemas.manifest import RowRange
from protorad_storage.inbox import InboxFile, InputDirectory
from protorad_tasks.ingestion.linked_resources import LinkedResources
from protorad_tasks.ingestion.readers.columns import ColumnSpec, Row
from protorad_tasks.ingestion.readers.formats import MEMBER_ROW_STRIDE, read_rows


class FileSource:
    """The rows of one file that are to be read.

    These are the rows numbered above `after_row`, or on a retry only the `retried_rows`. The
    constructor reads and counts them, so an unreadable file fails before any of it is ingested.
    """

    def __init__(
        self,
        directory: InputDirectory,
        file: InboxFile,
        columns: ColumnSpec,
        source_id: str = "",
        after_row: int = 0,
        retried_rows: frozenset[int] | None = None,
    ) -> None:
        self.directory = directory
        self.file = file
        self.columns = columns
        self.id = source_id
        self.after_row = after_row
        self.retried_rows = retried_rows
        self.display_name = directory.get_display_name(file)
        self.name = file.name  # determines the format, and a document's report ID
        self.row_count = sum(1 for _ in self.iter_rows())

    def iter_rows(self) -> Iterator[Row]:
        with self.directory.open_file(self.file) as stream:
            for row in read_rows(stream, self.name, self.columns):
                if row[0] > self.after_row and self._is_selected(row[0]):
                    yield row

    def _is_selected(self, row_number: int) -> bool:
        """The entry of a zip's unreadable member, its row 0, selects all rows of that member."""
        member_row_number = row_number - row_number % MEMBER_ROW_STRIDE
        rows = self.retried_rows
        return rows is None or row_number in rows or member_row_number in rows


class RawBatch:
    """Identified rows as the readers yield them."""

    def __init__(self, columns: ColumnSpec, *, is_history: bool) -> None:
        self.columns = columns
        self.is_history = is_history
        self.rows: list[Row] = []
        self.row_sources: list[FileSource] = []  # parallel to `rows`
        self.row_ranges: list[RowRange] = []

    def add_rows(self, rows: list[Row], source: FileSource) -> None:
        self.rows += rows
        self.row_sources += [source] * len(rows)


def scan_files(uri: str, columns: ColumnSpec) -> tuple[list[FileSource], dict[int, str]]:
    """List the file or directory tree at `uri` in name order, and count each file's rows.

    Returns:
        The readable files, and the redacted error of each other file by its 1-based position in
        the listing, since a file name may be an identifier.
    """
    directory = InputDirectory.from_uri(uri)
    sources = []
    errors = {}
    files = sorted(directory.list_files(), key=attrgetter("name"))
    linked_resources = LinkedResources(directory, files, columns)
    for position, file in enumerate(files, start=1):
        try:
            sources.append(FileSource(directory, file, linked_resources.get_columns(file)))
        except Exception as error:
            errors[position] = str(redact_exception(error))
    return sources, errors


def iter_batches(sources: Iterable[FileSource], batch_size: int) -> Iterator[RawBatch]:
    """Yield batches of `batch_size` rows. Small files share a batch; a large one spans several."""
    batch = None
    for source in sources:
        rows = source.iter_rows()
        remaining_count = source.row_count
        after_row: int | None = source.after_row
        while after_row is not None:
            batch = batch or RawBatch(source.columns, is_history=source.directory.is_history)
            expected_count = min(batch_size - len(batch.rows), remaining_count)
            chunk = list(islice(rows, expected_count))
            if len(chunk) < expected_count or source.directory.has_changed(source.file):
                raise TransientError(
                    "A file changed while it was being read. Run again when it is complete."
                )
            remaining_count -= expected_count
            last_row = chunk[-1][0] if remaining_count else None
            is_retry = source.retried_rows is not None
            batch.add_rows(chunk, source)
            batch.row_ranges.append(
                RowRange(source=source.id, after=after_row, through=last_row, retry=is_retry)
            )
            after_row = last_row
            if len(batch.rows) == batch_size:
                yield batch
                batch = None
    if batch:
        yield batch


def sample_rows(
    sources: Sequence[FileSource], max_row_count: int, seed: int | None = 0
) -> RawBatch:
    """Draw a uniform sample across all `sources`, since a history varies over the years."""
    offsets = np.cumsum([0, *(source.row_count for source in sources)])
    sample_size = min(max_row_count, offsets[-1])
    indices = np.sort(np.random.default_rng(seed).choice(offsets[-1], sample_size, replace=False))
    indices_by_source = np.split(indices, indices.searchsorted(offsets[1:-1]))
    batch = RawBatch(sources[0].columns, is_history=sources[0].directory.is_history)
    for source, offset, source_indices in zip(
        sources, offsets[:-1], indices_by_source, strict=True
    ):
        if selected := set((source_indices - offset).tolist()):
            rows = enumerate(islice(source.iter_rows(), max(selected) + 1))
            batch.add_rows([row for index, row in rows if index in selected], source)
    return batch
