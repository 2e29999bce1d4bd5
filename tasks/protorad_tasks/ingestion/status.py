"""Normalization of the report statuses that tables, FHIR and information systems use."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache

import polars as pl

PRELIMINARY, FINAL, CORRECTED = ("preliminary", "final", "corrected")
CANCELLED = "cancelled"
ADDENDUM = "addendum"  # the text is, or may be, only an addendum
FINALIZED_WITHOUT_TEXT = "finalized without text"  # a status update for the current version
UNKNOWN = "unknown"

# Whole values, mostly from HL7 tables 0085, 0123 and 0271. A, D, S and U are omitted, because their
# meanings differ between tables and information systems.
_CODES = {
    PRELIMINARY: "p r i ip in di do pa preliminaryresult",
    FINAL: "f v au la finalresult",
    CORRECTED: "c editedresultfinal",
    ADDENDUM: "b",
    CANCELLED: "x w ca error",
    FINALIZED_WITHOUT_TEXT: "finalizedwithouttext",
}
_STATUS_BY_CODE = {code: status for status, codes in _CODES.items() for code in codes.split()}
_FINAL_WORDS = (
    r"final(?:i[sz]ed)?|e?signed(?: off)?|cosigned|verified|auth|authenticated|authori[sz]ed"
    r"|approved|validated|attested|completed?|reported|resulted|released|published"
)
# The first status with a matching phrase applies, so "Edited Result - FINAL" is a correction.
_PHRASES = {
    CANCELLED: r"cancel(?:l?ed|lation)?|(?:entered ?)?in ?error|erroneous|void(?:ed)?|deleted"
    r"|retracted|withdrawn|revoked|rescinded|wrong patient",
    ADDENDUM: r"addend(?:um|a|ed)|appended|supplement(?:al|ary)?",
    PRELIMINARY: rf"(?:not(?: yet)?|un|non|pre|to be) ?(?:{_FINAL_WORDS})|prelim(?:inary)?"
    r"|(?:pending|awaiting)(?: (?:final|signature|sign off|approval|review|verification))?"
    r"|draft|wet ?read|dictated|transcribed|partial|registered|provisional|interim|incomplete"
    r"|in ?(?:progress|process)",
    CORRECTED: r"correct(?:ed|ion)|amend(?:ed|ment)|modified|revised|edited",
    FINAL: _FINAL_WORDS,
}
_FILLER = re.compile(
    r"\b(?:reports?|results?|status|read|document|note|version|legally|electronically"
    r"|by|resident|attending|radiologist|and|with|to|e)\b"
)


@lru_cache(maxsize=4096)
def parse_status(value: str) -> str | None:
    """Return the canonical status, or None unless every word of `value` is recognized."""
    words = _split_words(value)
    if status := _STATUS_BY_CODE.get("".join(words)):
        return status
    remainder = " ".join(words)
    statuses = []
    for status, phrases in _PHRASES.items():
        remainder, count = re.subn(rf"\b(?:{phrases})\b", "", remainder)
        statuses += [status] * count
    # A coded value can repeat its code, as in "F - Final".
    code_status = _STATUS_BY_CODE.get(remainder.strip())
    if _FILLER.sub("", remainder).strip() and code_status not in statuses:
        return None
    return next(iter(statuses), None)


def normalize_report_status() -> pl.Expr:
    """Map the `report_status` column to canonical statuses, or UNKNOWN. A null value is final."""
    return _map_distinct_values(lambda value: parse_status(value) or UNKNOWN).fill_null(FINAL)


def map_status_words(mapping: Mapping[str, str]) -> pl.Expr:
    """Apply an institution's `statuses` setting, regardless of case, spaces and punctuation."""
    statuses = {"".join(_split_words(word)): status for word, status in mapping.items()}
    return _map_distinct_values(lambda value: statuses.get("".join(_split_words(value)), value))


def _map_distinct_values(function: Callable[[str], str]) -> pl.Expr:
    def map_column(column: pl.Series) -> pl.Series:
        return column.replace({value: function(value) for value in column.drop_nulls().unique()})

    return pl.col("report_status").cast(pl.String).map_batches(map_column, pl.String)


def _split_words(value: str) -> list[str]:
    """Split at punctuation and at camel case, as in "PendingApproval"."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", value).casefold())
