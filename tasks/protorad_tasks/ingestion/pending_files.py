"""Finding the files of an input directory that have rows left to ingest."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from posixpath import basename
from time import sleep

import polars as pl

from protorad_schemas.errors import TransientError, redact_exception
from protorad_schemas.pseudonym_key import PseudonymKey
from protorad_storage.inbox import FILE_DIGESTS, SKIPPED_FILES, InboxFile, InputDirectory
from protorad_storage.lake.commit_log import CommitLog
from protorad_tasks.images.decoding import is_image_file
from protorad_tasks.ingestion.batching import FileSource
from protorad_tasks.ingestion.linked_resources import LinkedResources
from protorad_tasks.ingestion.readers.archives import split_suffix
from protorad_tasks.ingestion.readers.cells import replace_surrogates
from protorad_tasks.ingestion.readers.columns import ColumnSpec
from protorad_tasks.ingestion.readers.limits import check_file_size

# A file is read only after it has been unmodified for this long.
MIN_FILE_AGE_SECONDS = 2.0
# A file that ends within a line waits this many times longer, because its writer may have paused.
_MID_RECORD_AGE_FACTOR = 8
# Stored as the digest of an image file, which is read only when a row refers to it.
_IMAGE_DIGEST = "picture"
_INCOMPLETE_FILE_MESSAGE = "The file was still being written. The next run will read it."


def list_pending_files(
    directory: InputDirectory,
    commit_log: CommitLog,
    key: PseudonymKey,
    columns: ColumnSpec,
    *,
    retry_quarantined: bool,
) -> tuple[list[FileSource], int]:
    """Return the sources with uncommitted rows in arrival order, and the count of skipped files.

    A file that cannot be read to its end is skipped whole, and the reason is saved in restricted/.
    """
    is_history = directory.is_history
    progress = commit_log.read_history_progress() if is_history else commit_log.state.progress
    quarantined_rows = _group_quarantined_rows(commit_log) if retry_quarantined else {}
    accepts_images = "image" in columns.names
    cached_digests = directory.load_metadata(FILE_DIGESTS)
    files = directory.list_files()
    incomplete_files = _find_incomplete_files(directory, files)
    linked_resources = LinkedResources(directory, files, columns)
    digests = {}
    skip_reasons = {}
    sources = []
    for file in files:
        display_name = directory.get_display_name(file)
        try:
            if file in incomplete_files:
                raise TransientError(_INCOMPLETE_FILE_MESSAGE)
            check_file_size(file.name, file.size)
            # A file name may identify a patient, and must not remain in the cache after an erasure.
            cache_key = key.pseudonymize("file name", file.name, str(accepts_images))
            signature, digest = cached_digests.get(cache_key, (None, None))
            if signature != file.signature:
                digest = _compute_digest(directory, file, accepts_images=accepts_images)
            digests[cache_key] = [file.signature, digest]
            if digest == _IMAGE_DIGEST:
                continue
            source_id = compute_source_id(key, commit_log.institution, directory, file, digest)
            file_columns = linked_resources.get_columns(file)
            file_sources = []
            for retried_id, rows in sorted(quarantined_rows.get(display_name, {}).items()):
                # A modified file is read again in full, so its old entries are released unread.
                retried_rows = frozenset(rows if retried_id == source_id else ())
                file_sources.append(
                    FileSource(directory, file, file_columns, retried_id, retried_rows=retried_rows)
                )
            if (after_row := progress.get(source_id, 0)) is not None:
                file_sources.append(FileSource(directory, file, file_columns, source_id, after_row))
            if file_sources and directory.has_changed(file):
                raise TransientError(_INCOMPLETE_FILE_MESSAGE)
            sources += file_sources
        except Exception as error:
            skip_reasons[display_name] = str(redact_exception(error))
    _restore_stored_ids(sources, commit_log, key)
    directory.save_metadata(FILE_DIGESTS, digests)
    directory.save_metadata(SKIPPED_FILES, skip_reasons)
    return sources, len(skip_reasons)


def compute_source_id(
    key: PseudonymKey, institution: str, directory: InputDirectory, file: InboxFile, digest: str
) -> str:
    """The ID omits the URI of `directory`, so that a moved history is not ingested again."""
    return key.pseudonymize("file", institution, repr((directory.is_history, file.name)), digest)


def _find_incomplete_files(directory: InputDirectory, files: Sequence[InboxFile]) -> set[InboxFile]:
    """Wait until all `files` have their minimum age, and return those modified meanwhile."""
    now = datetime.now(UTC)
    delays = {}
    for file in files:
        age = (now - file.modified_time).total_seconds()
        min_age = MIN_FILE_AGE_SECONDS * _MID_RECORD_AGE_FACTOR
        if abs(age) < min_age and not _ends_mid_record(directory, file):
            min_age = MIN_FILE_AGE_SECONDS
        if abs(age) < min_age:
            delays[file] = min_age - max(age, 0)
    if delays:
        sleep(max(delays.values()))
    return set(filter(directory.has_changed, delays))


def _ends_mid_record(directory: InputDirectory, file: InboxFile) -> bool:
    """Only these formats remain valid when they are truncated."""
    suffix = split_suffix(file.name)[1]
    if not file.is_regular or suffix not in (".csv", ".tsv", ".txt", ".hl7", ".log"):
        return False
    try:
        with directory.open_file(file) as stream:
            stream.seek(max(file.size - 4, 0))
            last_bytes = stream.read(4).rstrip(b"\0")  # UTF-16 and UTF-32 pad with zeros
    except OSError:  # reading the file reports it
        return False
    return not last_bytes.endswith((b"\n", b"\r", b"\x1c", *([b"."] if suffix == ".txt" else [])))


def _restore_stored_ids(
    sources: Sequence[FileSource], commit_log: CommitLog, key: PseudonymKey
) -> None:
    """Rename each text file that release 0.1.0 ingested, so that it keeps its report ID.

    That release used the base name or, if another file had the same one, the path with underscores.
    """
    candidates = {}
    for source in sources:
        path = source.file.name
        if "/" in path and (match := re.fullmatch(r"(?is)(.*)(\.txt(?:\.gz)?)", path)):
            for stem in (basename(match[1]), match[1].replace("/", "_")):
                report_id = key.pseudonymize(
                    "report", commit_log.institution, replace_surrogates(stem)
                )
                candidates[report_id, source.display_name, source] = stem + match[2]
    if candidates:
        links = commit_log.read_report_versions(pl.Series([id_ for id_, _, _ in candidates]))
        stored = set(links.select("report_id", "file").iter_rows())
        for (report_id, display_name, source), name in candidates.items():
            if (report_id, display_name) in stored:
                source.name = name


def _compute_digest(directory: InputDirectory, file: InboxFile, *, accepts_images: bool) -> str:
    if accepts_images:
        with directory.open_file(file) as stream:
            if is_image_file(file.name, stream):
                return _IMAGE_DIGEST
    return directory.compute_digest(file)


def _group_quarantined_rows(commit_log: CommitLog) -> dict[str, dict[str, list[int]]]:
    """Return the quarantined row numbers by file name and source ID."""
    grouped: dict[str, dict[str, list[int]]] = defaultdict(dict)
    entries = commit_log.read_quarantine().group_by("file", "source").agg("row")
    for file_name, source_id, rows in entries.rows():
        grouped[file_name][source_id] = rows
    return grouped
