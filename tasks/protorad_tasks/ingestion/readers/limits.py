"""Size limits of input files and their records, before and after decompression."""

from protorad_schemas.errors import InputError
from protorad_schemas.tables import MAX_REPORT_LENGTH

MAX_FILE_BYTES = 64 << 30  # for streamed formats
MAX_WORKBOOK_BYTES = 2 << 30  # decompressed; a workbook's shared strings are held in memory
MAX_DOCUMENT_BYTES = 256 << 20  # for formats that are loaded into memory
MAX_RECORD_LENGTH = 32 << 20  # of a line or a message, which may include an attachment
MAX_RAW_TEXT_LENGTH = 2 * MAX_REPORT_LENGTH  # normalizing CR LF to LF can halve a text
MAX_ORDER_COUNT = 1000  # per HL7 message; each order's text is searched for every order's names
MAX_PAGE_COUNT = 2000  # per PDF
MAX_ARCHIVE_DEPTH = 3
MAX_SHEET_ROW_COUNT = 1 << 20  # Excel's own limit
MAX_SHEET_COLUMN_COUNT = 1024  # a formatted empty cell can make a row 16,384 cells wide
SNIFF_ROW_COUNT = 30  # leading rows that are searched for a header or a FHIR resource
# Reports compress about tenfold. Without this limit, a tiny file could occupy a run for an hour.
_MAX_COMPRESSION_RATIO = 200
_DOCUMENT_SUFFIXES = (".json", ".dcm", ".pdf", ".rtf", ".html", ".htm", ".xls")


class UnreadableContentError(ValueError):
    """One report cannot be read. The message is its row's problem, and quotes no content."""


def check_file_size(name: str, size: int) -> None:
    """Raise InputError if `size` exceeds the limit for the suffix of `name`."""
    if name.lower().endswith((".xlsx", ".xlsm")):
        check_size(size, MAX_WORKBOOK_BYTES)
    is_document = name.lower().endswith(_DOCUMENT_SUFFIXES)
    check_size(size, MAX_DOCUMENT_BYTES if is_document else MAX_FILE_BYTES)


def check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        limit = _format_size(max_bytes)
        raise InputError(f"The file is larger than {limit}, the limit for its format. Split it.")


def check_decompressed_size(size: int, compressed_size: int, max_bytes: int) -> None:
    limit = min(max_bytes, max(MAX_DOCUMENT_BYTES, compressed_size * _MAX_COMPRESSION_RATIO))
    if size > limit:
        raise InputError(
            f"The file decompresses to more than {_format_size(limit)}, the limit for its format "
            "and size. Split it, or send it as uncompressed CSV."
        )


def build_record_length_error(description: str) -> InputError:
    return InputError(
        f"{description} is longer than {_format_size(MAX_RECORD_LENGTH)}. Remove it, or export "
        "the file again without attachments."
    )


def _format_size(size: int) -> str:
    return f"{size >> 30} GiB" if size >= 1 << 30 else f"{size >> 20} MiB"
