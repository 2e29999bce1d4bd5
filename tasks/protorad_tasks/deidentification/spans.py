"""Spans of identifiers, and their replacement with masks."""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple, get_args

# Not a `type` statement, which `get_args` cannot enumerate.
IdentifierType = Literal["NAME", "DATE", "AGE", "ID", "PHONE", "EMAIL", "URL", "PLACE"]

# Stands for a masked character in normalized text.
BLANK = "\0"
# protorad's masks, and the run of Xs that other de-identifiers emit.
MASK_PATTERN = rf"\[(?:{'|'.join(get_args(IdentifierType))})\]|\bX{{4,}}\b"


class Span(NamedTuple):
    start: int
    end: int
    identifier_type: IdentifierType


def collect_offsets(spans: Iterable[Span]) -> set[int]:
    """Return the offset of every character that `spans` cover."""
    return {offset for start, end, _ in spans for offset in range(start, end)}


def merge_spans(spans: Iterable[Span]) -> list[Span]:
    """Merge overlaps. The type is that of the earliest span, then the longest, then the first."""
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if not merged or span.start >= merged[-1].end:
            merged.append(span)
        elif span.end > merged[-1].end:
            merged[-1] = merged[-1]._replace(end=span.end)
    return merged


def replace_spans(text: str, spans: Iterable[Span], get_replacement: Callable[[Span], str]) -> str:
    parts = []
    cursor = 0
    for span in merge_spans(spans):
        parts += [text[cursor : span.start], get_replacement(span)]
        cursor = span.end
    return "".join(parts) + text[cursor:]


def mask_spans(text: str, spans: Iterable[Span]) -> str:
    return replace_spans(text, spans, lambda span: f"[{span.identifier_type}]")


def blank_spans(text: str, spans: Iterable[Span]) -> str:
    """Overwrite `spans` with BLANK, preserving all offsets."""
    return replace_spans(text, spans, lambda span: BLANK * (span.end - span.start))
