"""Decompression of gzip files and zip archives, within the size limits."""

import errno
import gzip
import io
import lzma
import zlib
from collections.abc import Iterator
from typing import IO, BinaryIO, cast
from zipfile import BadZipFile, ZipFile

from protorad_schemas.errors import InputError
from protorad_storage.inbox import is_ignored_file
from protorad_tasks.ingestion.readers import limits

# A file's name without .gz, and its content or the reason that it cannot be decompressed.
type Member = tuple[str, BinaryIO | InputError]

# These formats need random access, and a compressed stream seeks backwards by restarting.
_RANDOM_ACCESS_SUFFIXES = (".parquet", ".xlsx", ".xlsm", ".xls", ".zip")
_BLOCK_BYTES = 1 << 20
# zipfile raises RuntimeError for a password or an unsupported method, and bz2 raises OSError.
_FORMAT_ERRORS = (
    *(BadZipFile, EOFError, OSError, RuntimeError, ValueError),
    *(lzma.LZMAError, zlib.error),
)


def split_suffix(name: str) -> tuple[str, str]:
    """Return the path without its last suffix, and that suffix in lower case."""
    stem, dot, suffix = name.rpartition(".")
    return (stem, f".{suffix.lower()}") if dot and "/" not in suffix else (name, "")


def is_zip_archive(name: str) -> bool:
    return name.lower().endswith((".zip", ".zip.gz"))


def iter_members(stream: BinaryIO, name: str) -> Iterator[Member]:
    """Yield each file in an archive, in stored order. Any other file yields itself.

    A member is named as if the archive had been extracted to a directory of its own name. Its
    stream is seekable, and is valid until the next member is requested.

    Raises:
        InputError: The members together exceed the limit on decompressed size.
    """
    size = stream.seek(0, io.SEEK_END)
    limits.check_file_size(name, size)
    return _Extractor(size).iter_members(stream, name, depth=0)


class _Extractor:
    """Applies one limit on decompressed size to all nesting levels of a file."""

    def __init__(self, compressed_size: int) -> None:
        self._compressed_size = compressed_size
        self._total_size = 0

    def iter_members(self, stream: BinaryIO, name: str, depth: int) -> Iterator[Member]:
        stem, suffix = split_suffix(name)
        stream.seek(0)
        if suffix not in (".gz", ".zip"):
            yield name, stream
        elif depth == limits.MAX_ARCHIVE_DEPTH:
            yield name, InputError(f"Archives are nested more than {depth} deep. Extract them.")
        elif suffix == ".gz":
            yield from self._iter_decompressed(
                gzip.GzipFile(fileobj=stream, mode="rb"), stem, depth
            )
        else:
            yield from self._iter_zip_members(stream, stem, depth)

    def _iter_zip_members(self, stream: BinaryIO, stem: str, depth: int) -> Iterator[Member]:
        try:
            archive = ZipFile(stream)
        except _FORMAT_ERRORS as error:
            if not depth:
                raise _convert_error(error) from None
            yield stem, _convert_error(error)
            return
        declared_size = sum(info.file_size for info in archive.infolist())
        self._check_total_size(self._total_size + declared_size)
        for info in archive.infolist():
            path = info.filename.replace("\\", "/").removeprefix("./")
            # ".." looks like a hidden directory, but the path is only a name and is never opened.
            if path.endswith("/") or is_ignored_file(path.replace("../", "")):
                continue
            try:
                file = archive.open(info)
            except _FORMAT_ERRORS as error:
                yield f"{stem}/{path}", _convert_error(error)
                continue
            with file:
                yield from self._iter_decompressed(file, f"{stem}/{path}", depth)

    def _iter_decompressed(
        self, file: IO[bytes] | gzip.GzipFile, name: str, depth: int
    ) -> Iterator[Member]:
        """Decompress once to verify the checksum and the size, which gzip does not declare."""
        try:
            while block := file.read(_BLOCK_BYTES):
                self._total_size += len(block)
                self._check_total_size(self._total_size)
        except InputError:
            raise
        except _FORMAT_ERRORS as error:
            yield name, _convert_error(error)
            return
        size = file.tell()
        needs_random_access = split_suffix(name)[1] in _RANDOM_ACCESS_SUFFIXES
        try:
            limits.check_file_size(name, size)
            if needs_random_access:
                limits.check_decompressed_size(size, size, limits.MAX_DOCUMENT_BYTES)
        except InputError as error:
            yield name, error
            return
        file.seek(0)
        is_buffered = needs_random_access or size <= _BLOCK_BYTES
        stream = io.BytesIO(file.read()) if is_buffered else cast(BinaryIO, file)
        yield from self.iter_members(stream, name, depth + 1)

    def _check_total_size(self, size: int) -> None:
        limits.check_decompressed_size(size, self._compressed_size, limits.MAX_FILE_BYTES)


def _convert_error(error: Exception) -> InputError:
    """Describe a format error. Re-raise an I/O failure, which a later run may not have."""
    if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
        raise error
    return InputError(
        "The file is not gzip or zip, or is truncated or password-protected. Send it again, "
        "without a password."
    )
