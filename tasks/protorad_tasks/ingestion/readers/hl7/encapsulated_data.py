"""Reassembly of the documents in OBX segments of type ED, which senders split at a field limit."""

import base64
import re
from collections.abc import Iterator
from dataclasses import dataclass

import hl7

from protorad_tasks.ingestion.readers import attachments
from protorad_tasks.ingestion.readers.hl7 import fields
from protorad_tasks.ingestion.readers.hl7.observations import decode_text, get_full_value
from protorad_tasks.ingestion.readers.message import Message

# The start of a PDF, RTF, XML or HTML document: in plain text, in base64 and in hexadecimal.
_PDF_START = re.compile(r"%PDF-|JVBERi0|(?i:255044462D)")
_DOCUMENT_START = re.compile(
    rf"{_PDF_START.pattern}|\{{\\rtf|e1xydG|<\?xml|PD94bW|(?i:<!doctype|<html)|PCFET0NUWVBF|PGh0bW"
)


@dataclass
class _Document:
    """A document or a chunk of one. Chunks after the first may omit all but `parts`."""

    observation_id: str
    content_type: str
    encoding: str  # HL7 table 0299 in lower case: "base64", "hex", or "a" for plain text
    parts: list[str]

    def is_continued_by(self, chunk: _Document) -> bool:
        is_pdf = _PDF_START.match(self.parts[0])  # some senders number its chunks in OBX-3
        return (
            not _DOCUMENT_START.match(chunk.parts[0])
            and chunk.content_type in ("", self.content_type)
            and chunk.encoding in ("", self.encoding)
            and (bool(is_pdf) or chunk.observation_id in ("", self.observation_id))
        )

    def decode_content(self) -> bytes | str:
        """Raise ValueError if the data is corrupt or truncated."""
        data = "".join(self.parts)
        if self.encoding == "hex":
            return bytes.fromhex("".join(data.split()))
        if self.encoding == "base64":
            # Chunks that were encoded separately each end with padding, which stops a decoder.
            blocks = re.findall(r"[^=]+=*", re.sub(r"[^A-Za-z0-9+/=]", "", data))
            contents = list(map(base64.b64decode, blocks))
            return b"".join(contents if _is_formatted(data) else _separate_lines(contents))
        return data if _is_formatted(data) else "\n".join(self.parts)


def add_encapsulated_data(message: Message, segments: list[hl7.Segment]) -> None:
    """Append the text of each document in the ED `segments` to `message`."""
    documents: list[_Document] = []
    for chunk in (chunk for segment in segments for chunk in _iter_chunks(segment)):
        if documents and documents[-1].is_continued_by(chunk):
            documents[-1].parts += chunk.parts
        else:
            documents.append(chunk)
    for document in documents:
        try:
            content = document.decode_content()
        except ValueError:
            message.no_text_reason = attachments.CORRUPT_ATTACHMENT_PROBLEM
        else:
            attachments.add_attachment(
                message, content, document.content_type, segments[0].encoding
            )


def _iter_chunks(segment: hl7.Segment) -> Iterator[_Document]:
    """Yield each repetition of OBX-5. Senders may omit the components before the data."""
    caret = segment.separators[fields.COMPONENT]
    tilde = segment.separators[fields.REPETITION]
    component = f"[^{re.escape(caret + tilde)}]*+{re.escape(caret)}"
    binary_header = rf"(?:{component}){{0,3}}(?i:base64|hex){re.escape(caret)}"
    for value in re.split(f"{re.escape(tilde)}(?={binary_header})", get_full_value(segment)):
        header = re.match(f"{binary_header}|(?:{component}){{4}}|", value)
        prefix = header[0] if header else ""
        media_type, subtype, encoding, _ = ["", "", "", *prefix.lower().split(caret)][-4:]
        if data := decode_text(segment, value[len(prefix) :]):
            content_type = f"{media_type}/{subtype}".strip("/")
            yield _Document(fields.get_raw(segment, 3), content_type, encoding, [data])


def _is_formatted(data: str) -> bool:
    return data.startswith("<") or bool(_DOCUMENT_START.match(data))


def _separate_lines(contents: list[bytes]) -> Iterator[bytes]:
    """Insert a line break where a chunk of plain text ends a word and the next is capitalized."""
    for previous, content in zip([b"", *contents], contents, strict=False):
        if re.fullmatch(rb"[a-z.:][A-Z]", previous[-1:] + content[:1]):
            yield b"\n"
        yield content
