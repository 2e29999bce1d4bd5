"""Detection of IDs that identify nothing: placeholders, and numbers that a spreadsheet rounded."""

import polars as pl

from protorad_tasks.ingestion.readers.cells import NULL_WORDS

PLACEHOLDER_ID_PATTERN = (
    r"[\W_]*(?:n[./ ]?a|nil|null|none|unk|unknown|undefined|missing|blank|empty|pending|tb[ad]"
    r"|not[ _]?(?:available|applicable|assigned|known|provided|set)|unassigned|anon|anonymous"
    r"|anonymi[sz]ed|redacted|removed|no[ _]?(?:id|mrn|accession)|x{3,})?[\W_]*"
    r"|#(?:value|ref|name|num|div/0|error)[!?]?|[0 .,-]+|-1(?:\.0)?|(?:9[ -]?){7,}"
)
_SCIENTIFIC_NOTATION = r"^\d(?:[.,]\d+[eE]\+?\d\d|(?:[.,]\d+)?[eE]\+\d+)$"
# (significant digits, minimum length): Excel stores 15 digits, and displays 6 from length 12.
_PRECISIONS = ((15, 16), (6, 12))
_MIN_PADDING_ZERO_COUNT = 4  # in all distinct values; exact IDs have them with probability 1e-4
_DATE_PREFIX = r"^(?:19|20)\d\d(?:0\d|1[0-2])[0-3]\d"


def is_placeholder_id(value: pl.Expr) -> pl.Expr:
    value = value.str.to_lowercase()
    return value.is_in(NULL_WORDS) | value.str.contains(f"^(?:{PLACEHOLDER_ID_PATTERN})$")


def is_rounded_id(value: pl.Expr) -> pl.Expr:
    """Match scientific notation, and long numbers if every one in the column is zero-padded."""
    is_rounded = value.str.contains(_SCIENTIFIC_NOTATION)
    for digit_count, min_length in _PRECISIONS:
        # An ID that is made from a timestamp often ends in zeros.
        is_long = value.str.contains(rf"^[1-9][0-9]{{{min_length - 1},}}$")
        is_long &= ~value.str.contains(_DATE_PREFIX)
        padding = value.filter(is_long).unique().str.slice(digit_count)
        has_enough_zeros = padding.str.len_chars().sum() >= _MIN_PADDING_ZERO_COUNT
        is_rounded |= is_long & padding.str.contains("^0+$").all() & has_enough_zeros
    return is_rounded
