"""Recognizing an addendum, and joining a report with its addenda so that they can be split."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache

import polars as pl

# No addendum contains it, and de-identification keeps it, so a stored text can be split again.
_SEPARATOR = "\n\n\n"
_HEADING = (
    r"(?:ADDENDUM|(?im:(?:^|[.:] )[^\w\n]{0,40}(?:(?:begin|start|final|report)(?: of)? )?"
    r"(?:addendum|addended report|supplementary report)))\b"
)
# A title or a header block may precede the heading of an addendum that is sent alone.
_MAX_PREAMBLE_LENGTH = 400
_REPORT_CONTENT = r"[a-z]{3}\.\s|(?i:findings|impression|conclusion)"
_MASK = re.compile(r"\[[A-Z_]+\]")


def starts_with_addendum_heading() -> pl.Expr:
    """Match a `text` that has neither a sentence nor a findings section before the heading."""
    opening = pl.col("text").str.head(_MAX_PREAMBLE_LENGTH)
    through_heading = opening.str.extract(rf"(?s)^(.*?{_HEADING})")
    return ~through_heading.str.contains(_REPORT_CONTENT).fill_null(True)


def split_parts(text: str, revisions: Sequence[str]) -> dict[str, str]:
    """Invert `join_parts`."""
    return dict(zip(revisions, text.rsplit(_SEPARATOR, len(revisions) - 1), strict=False))


def join_parts(texts: Sequence[str]) -> str:
    """Append the addenda `texts[1:]` to the report `texts[0]`, each under an addendum heading."""
    return _SEPARATOR.join([texts[0], *map(_format_addendum, texts[1:])])


def drop_contained_parts(parts: Mapping[str, str], mask: Callable[[str], str]) -> dict[str, str]:
    """Omit each text of `parts` whose sentences are all in another one.

    The texts are compared after `mask`, because a stored part is already de-identified.
    """
    if len(parts) < 2:
        return dict(parts)

    @cache
    def split_sentences(text: str) -> tuple[set[str], ...]:
        """Split with and without line breaks, which may or may not end a sentence."""
        text = _MASK.sub(" ", mask(text)).casefold()
        return tuple(
            {" ".join(re.findall(r"\w+", piece)) for piece in re.split(delimiter, text)} - {""}
            for delimiter in (r"[.:;]", r"[.:;\n]")
        )

    def contains_part(text: str, part: str) -> bool:
        """Return False if `mask` leaves no sentence of `part` to compare."""
        pairs = zip(split_sentences(text), split_sentences(part), strict=True)
        return any(subset and subset <= superset for superset, subset in pairs)

    retained: dict[str, str] = {}
    for revision, text in parts.items():
        others = {key: part for key, part in retained.items() if not contains_part(text, part)}
        if others != retained or not any(
            contains_part(part, _format_addendum(text)) for part in retained.values()
        ):
            retained = others | {revision: text}
    return retained


def _format_addendum(text: str) -> str:
    text = re.sub(r"\n{3,}", "\n\n", text.strip())
    return text if re.search(_HEADING, text) else f"ADDENDUM: {text}"
