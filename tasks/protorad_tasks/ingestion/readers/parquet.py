"""Reader for Parquet. It reads only the selected columns, in batches of bounded size."""

import io
from collections.abc import Iterator
from typing import BinaryIO

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from protorad_schemas.errors import InputError
from protorad_tasks.ingestion.readers import limits
from protorad_tasks.ingestion.readers.columns import ColumnSpec, Row

_MAX_BATCH_SIZE = 1000
_MAX_BATCH_BYTES = 16 << 20
_MIN_ROW_BYTES = 64  # run-length encoding stores a billion null rows in a few bytes


def read_parquet(stream: BinaryIO, columns: ColumnSpec) -> Iterator[Row]:
    try:
        row_count = 0
        for batch in _iter_batches(stream, columns):
            batch.validate(full=True)  # polars panics on invalid UTF-8
            for values in columns.select_from_frame(pl.DataFrame(batch)).iter_rows():
                row_count += 1
                yield row_count, None, *values
    except (pa.ArrowException, pl.exceptions.PanicException, OSError, UnicodeError) as error:
        if getattr(error, "errno", None):  # an I/O failure; Arrow's format errors have no errno
            raise
        raise InputError("The Parquet file is corrupt or truncated. Export it again.") from None


def _iter_batches(stream: BinaryIO, columns: ColumnSpec) -> Iterator[pa.RecordBatch]:
    """The metadata's sizes omit the expansion of dictionaries, so decoded bytes are counted too."""
    file_size = stream.seek(0, io.SEEK_END)
    file = pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
    header = file.schema_arrow.names
    names = [header[index] for index in columns.build_layout(header).indices]
    chunks_by_group = [
        [c for c in map(group.column, range(group.num_columns)) if c.path_in_schema in names]
        for group in map(file.metadata.row_group, range(file.num_row_groups))
    ]
    declared_size = sum(c.total_uncompressed_size for chunks in chunks_by_group for c in chunks)
    for size in (declared_size, file.metadata.num_rows * _MIN_ROW_BYTES):
        limits.check_decompressed_size(size, file_size, limits.MAX_FILE_BYTES)
    decoded_size = 0
    for index, chunks in enumerate(chunks_by_group):
        row_size = sum(_estimate_value_size(stream, file.metadata, index, c) for c in chunks)
        batch_size = min(_MAX_BATCH_SIZE, _MAX_BATCH_BYTES // (row_size + 1) + 1)
        for batch in file.iter_batches(batch_size, row_groups=[index], columns=names):
            decoded_size += _count_decoded_bytes(batch)
            limits.check_decompressed_size(decoded_size, file_size, limits.MAX_FILE_BYTES)
            yield batch


def _estimate_value_size(
    stream: BinaryIO, metadata: pq.FileMetaData, group_index: int, chunk: pq.ColumnChunkMetaData
) -> int:
    """Return the size of the longest dictionary value, or else the mean size of a value."""
    mean_size: int = chunk.total_uncompressed_size // max(chunk.num_values, 1)
    if "DELTA_BYTE_ARRAY" in chunk.encodings:  # each value can repeat all of the previous one
        return min(int(chunk.total_uncompressed_size), _MAX_BATCH_BYTES // 16)
    if not chunk.has_dictionary_page or chunk.physical_type != "BYTE_ARRAY":
        return mean_size
    names = [chunk.path_in_schema]
    file = pq.ParquetFile(
        stream, metadata=metadata, read_dictionary=names, buffer_size=1 << 20, pre_buffer=False
    )
    for batch in file.iter_batches(1, row_groups=[group_index], columns=names):
        if pa.types.is_dictionary(batch[0].type):  # its first batch has the entire dictionary
            return max(mean_size, pc.max(pc.binary_length(batch[0].dictionary)).as_py() or 0)
        break
    return mean_size


def _count_decoded_bytes(batch: pa.RecordBatch) -> int:
    return sum(
        (column.dictionary_decode() if pa.types.is_dictionary(column.type) else column).nbytes
        for column in batch.columns
    )
