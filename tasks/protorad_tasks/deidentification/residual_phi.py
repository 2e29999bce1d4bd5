"""Check de-identified text for residual protected health information (PHI).

This module deliberately shares no pattern with the detectors, so that it shares none of their bugs.
"""

import re

import polars as pl

_MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_DAY = "(?:0?[1-9]|[12][0-9]|3[01])"
_YEAR = "(?:19|20)[0-9]{2}"
_PHI_PATTERNS = (
    r"[a-z0-9]@[a-z0-9-]+\.[a-z]{2}",
    r"\b(?:https?://|www\.)[a-z0-9]",
    r"\b[0-9]{3}-[0-9]{2}-[0-9]{4}\b",
    r"(?:\([0-9]{3}\) ?|\b[0-9]{3}[.-])[0-9]{3}[.-][0-9]{4}\b",
    rf"\b{_DAY}[/.-]{_DAY}[/.-]{_YEAR}\b",
    rf"\b{_YEAR}[/-](?:0?[1-9]|1[0-2])[/-]{_DAY}\b",
    rf"\b(?:(?:{_MONTH}) {_DAY},?|{_DAY} (?:{_MONTH}),?) {_YEAR}\b",
)
_MASK = r"\[(?:NAME|DATE|AGE|ID|PHONE|EMAIL|URL|PLACE)\]|\bX{4,}\b"
_MIN_ID_LENGTH = 6  # in letters and digits; a shorter ID could be a size or a spine level


def has_residual_phi() -> pl.Expr:
    """Return whether `text` matches a PHI pattern or contains the row's patient name or IDs.

    Reads the columns `text`, `patient_name`, `patient_id` and `source_id`. Never null.
    """
    text = pl.col("text").cast(pl.String).str.replace_all(_MASK, "|").str.to_lowercase()
    return pl.any_horizontal(
        text.str.contains("|".join(_PHI_PATTERNS)),
        _contains_name(text, _lowercase_column("patient_name")),
        _contains_id(text, _lowercase_column("patient_id")),
        _contains_id(text, _lowercase_column("source_id")),
    ).fill_null(False)


def matches_phi_pattern(phrase: str) -> bool:
    """Return whether `has_residual_phi` flags every report that contains `phrase`."""
    return bool(re.search("|".join(_PHI_PATTERNS), " ".join(phrase.lower().split())))


def _lowercase_column(column: str) -> pl.Expr:
    return pl.col(column).cast(pl.String).str.to_lowercase()


def _pad_words(text: pl.Expr) -> pl.Expr:
    """Surround every word with spaces, so that a literal search matches only whole words."""
    spaced = text.str.replace_all(r"[^\p{L}\p{M}\p{N}' ]", " $0 ").str.replace_all(r"[ ,^]+", " ")
    return pl.concat_str(pl.lit(" "), spaced.str.strip_chars(" "), pl.lit(" "))


def _contains_name(text: pl.Expr, name: pl.Expr) -> pl.Expr:
    """Return whether the first two words of `name` are adjacent in `text`, in either order."""
    words = name.str.extract_all(r"\p{L}[\p{L}']*\p{L}")
    first = words.list.get(0, null_on_oob=True)
    second = words.list.get(1, null_on_oob=True)
    bigrams = (pl.format(" {} {} ", first, second), pl.format(" {} {} ", second, first))
    matches = (_pad_words(text).str.contains(bigram, literal=True) for bigram in bigrams)
    return pl.any_horizontal(matches) & (first != second)


def _contains_id(text: pl.Expr, id_: pl.Expr) -> pl.Expr:
    is_distinctive = id_.str.count_matches("[a-z0-9]") >= _MIN_ID_LENGTH
    is_distinctive &= id_.str.contains("[0-9]")
    return is_distinctive & _pad_words(text).str.contains(_pad_words(id_), literal=True)
