"""Joining the parts of a report's text that a table keeps in several cells."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from protorad_tasks.ingestion.readers.cells import is_null_like
from protorad_tasks.ingestion.readers.headers import BODY, CONTEXT_HEADINGS, SECTION_HEADINGS
from protorad_tasks.sentences.headings import split_at_headings

# A database or a spreadsheet cuts a longer text at these lengths, even inside a word.
_FIELD_LENGTHS = frozenset({250, 254, 255, 256, 500, 1000, 1024, 2000, 4000, 8000, 32_000, 32_767})
_MIN_UNIQUE_WORD_COUNT = 10  # a shorter passage can occur by chance, with another meaning
_MAX_HEADING_LENGTH = 100
_SECTION_START = re.compile(rf"\n\n(?:{'|'.join(SECTION_HEADINGS)})S?:", re.IGNORECASE)


def join_lines(lines: Iterable[str]) -> str:
    """Join with line breaks, except after a cell that was cut at a field's maximum length."""
    return "".join(
        line if line.endswith("\n") or _is_cut(line) else f"{line}\n" for line in lines
    ).removesuffix("\n")


def join_sections(cells: Iterable[tuple[str, str | None]]) -> str:
    """Join (heading, text) pairs, omitting null cells and what an earlier cell contains.

    A context section, such as the history, is also omitted if the BODY contains it, and is not a
    report on its own.
    """
    lines_by_heading = defaultdict(list)
    for heading, cell in cells:
        if cell and not is_null_like(cell):
            lines_by_heading[heading].append(cell)
    if all(heading in CONTEXT_HEADINGS for heading in lines_by_heading):
        return ""
    body = join_lines(lines_by_heading.get(BODY, ()))
    known_text = body
    parts: list[str] = []
    for heading, lines in lines_by_heading.items():
        text = join_lines(lines)
        if heading == BODY:
            parts.append(f"{BODY}:\n{body}" if parts else body)
        elif not _contains_section(known_text, heading, text):
            parts.append(add_heading(heading, text))
            known_text += f"\n{parts[-1]}"
    return "\n\n".join(parts)


def hoist_repeated_sections(lines: list[str]) -> list[str]:
    """Keep one copy of the section columns that `join_sections` added to several of `lines`."""
    if sum("\n\n" in line for line in lines) < 2:
        return lines
    parts = [_split_sections(line) for line in lines]
    before, _, after = (Counter(filter(None, column)) for column in zip(*parts, strict=True))
    bodies = (
        line
        if max(before[prefix], after[suffix]) < 2
        else (prefix if before[prefix] < 2 else "") + body + (suffix if after[suffix] < 2 else "")
        for line, (prefix, body, suffix) in zip(lines, parts, strict=True)
    )
    prefixes = (prefix for prefix, count in before.items() if count > 1)
    suffixes = (suffix[1:] for suffix, count in after.items() if count > 1)
    return [*prefixes, *bodies, *suffixes]


def _split_sections(text: str) -> tuple[str, str, str]:
    """Return the sections before the BODY of `text`, its BODY, and the sections after it."""
    context, heading, rest = text.rpartition(f"\n\n{BODY}:\n")
    match = _SECTION_START.search(f"\n\n{rest}")
    if not match:
        return context + heading, rest, ""
    return context + heading, rest[: max(match.start() - 2, 0)], match.string[match.start() :]


def add_heading(heading: str, text: str) -> str:
    """Prefix `text` with `heading`, unless it begins with a heading already."""
    text = text.lstrip()
    return text if find_leading_section(text) else f"{heading}: {text}"


def split_words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def group_words_by_section(text: str) -> dict[str | None, list[str]]:
    """Return the words under each section's headings. None is the text before the first one."""
    words: dict[str | None, list[str]] = {}
    current_section = None
    for line in text.splitlines():
        for section, part in split_at_headings(line):
            current_section = section or current_section
            words.setdefault(current_section, []).extend(() if section else split_words(part))
    return words


def _is_cut(text: str) -> bool:
    return len(text) in _FIELD_LENGTHS and not text.endswith(".")


def find_leading_section(text: str) -> str | None:
    return next(split_at_headings(text[:_MAX_HEADING_LENGTH].partition("\n")[0]))[0]


def _contains_section(text: str, heading: str, section_text: str) -> bool:
    """A short passage must match as a section: "No effusion" does not contain "Effusion"."""
    words = split_words(section_text)
    if not text or max(words, key=len, default="") not in text.casefold():  # a fast, common case
        return False
    passage = f" {' '.join(words)} "
    if passage not in f" {' '.join(split_words(text))} ":
        return False
    if len(words) >= _MIN_UNIQUE_WORD_COUNT or find_leading_section(section_text.lstrip()):
        return True
    sections = group_words_by_section(text)
    if section_words := sections.get(find_leading_section(f"{heading}:")):
        return section_words[: len(words)] == words
    # Without headings, the section must be the last sentences of `text`.
    prefix, _, suffix = text.rpartition(section_text.strip())
    return list(sections) == [None] and not suffix.strip() and prefix.rstrip()[-1:] in ("", ".")
