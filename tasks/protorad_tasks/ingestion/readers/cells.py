"""Interpretation of a single table cell, in any table format."""

import re

# How databases, spreadsheets and data frames write a missing value.
NULL_WORDS = frozenset(
    {"", "null", "(null)", "<null>", r"\n", "n/a", "#n/a", "na", "<na>", "nan", "nat", "none"}
)
_MAX_NULL_WORD_LENGTH = max(map(len, NULL_WORDS))
# Both forms make a spreadsheet keep leading zeros. An apostrophe counts only before a number.
_TEXT_MARKER = re.compile(r"""="((?:[^"]|"")*+)"\s*|'(\d[\w.-]*)\s*""")
_MIN_ID_LENGTH = 4


def is_null_like(value: str | None) -> bool:
    value = (value or "").strip()
    return len(value) <= _MAX_NULL_WORD_LENGTH and value.lower() in NULL_WORDS


def unwrap_cell(value: str | None) -> str | None:
    """Return 007 for `="007"` and for `'007`, and any other value unchanged."""
    if value and value[0] in "='" and (match := _TEXT_MARKER.fullmatch(value)):
        return match[2] or match[1].replace('""', '"')
    return value


def is_distinctive_id(value: str) -> bool:
    """Senders also put values such as "1" and "CHEST" in ID fields; those must not be masked."""
    return len(value) >= _MIN_ID_LENGTH and any(map(str.isdigit, value))


def replace_surrogates(text: str) -> str:
    """Replace lone surrogates, which JSON, Excel and file names allow but UTF-8 cannot encode."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def join_items(value: object) -> str | None:
    """Return a line for each value in a list or a dictionary, at any depth."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return "\n".join(filter(None, map(join_items, value)))
    return None if value is None else replace_surrogates(str(value))
