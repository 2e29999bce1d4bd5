"""The tagger's model-written documents and terms. README.md gives their format."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_DIRECTORY = Path(__file__).parent
_ANNOTATION_PATTERN = re.compile(r"\{([A-Z]+) ([^{}]+)\}")

# The date rules mask a time together with its date, so the annotations are made to agree.
_TIME_AFTER_DATE = re.compile(
    r"(\{DATE [^{}]+)\}((?:,? (?:at )?|[T@])(?:\d\d?:\d\d(?::\d\d)?|[0-2]\d[0-5]\d\b)"
    r"(?: ?[AaPp][Mm]\b)?(?: [ECMP][SD]?T\b)?)"
)


class Fragment(NamedTuple):
    text: str
    identifier_type: str | None = None


type Document = list[Fragment]


def parse_documents(content: str) -> Iterator[Document]:
    """Parse documents that are separated by `====` lines and annotated as `{NAME Jane Doe}`."""
    for text in re.split(r"(?m)^====$", content):
        parts = _ANNOTATION_PATTERN.split(_TIME_AFTER_DATE.sub(r"\1\2}", text.strip()))
        document = [Fragment(parts[0])]
        for identifier_type, value, following in zip(
            parts[1::3], parts[2::3], parts[3::3], strict=True
        ):
            document += [Fragment(value, identifier_type), Fragment(following)]
        if text.strip():
            yield document


def load_documents() -> list[Document]:
    paths = sorted((_DIRECTORY / "documents").glob("*.txt"))
    return [document for path in paths for document in parse_documents(path.read_text("utf-8"))]


def load_terms() -> dict[str, list[str]]:
    """Return the phrases of each list in terms/, by file name."""
    return {
        path.stem: [
            term.strip() for term in re.split(r"[;\n]", path.read_text("utf-8")) if term.strip()
        ]
        for path in sorted((_DIRECTORY / "terms").glob("*.txt"))
    }
