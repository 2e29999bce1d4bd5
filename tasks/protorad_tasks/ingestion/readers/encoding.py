"""Decoding of bytes, and the check for text that was decoded with the wrong encoding."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO, TextIO

from protorad_tasks.ingestion.readers import limits

GARBLED_TEXT_PROBLEM = (
    "the row has characters in another encoding; set the institution's `encoding` in "
    "protorad.yaml, or export the file as UTF-8"
)
# Marks an undecodable byte. It is a noncharacter, whereas valid exports can contain U+FFFD.
_UNDECODABLE = "\uffff"
_DECLARED_CHARSET = re.compile(rb"""(?i)<(?:meta|\?xml)[^>]*(?:charset|encoding)=["']?([\w-]+)""")
_MOJIBAKE_CANDIDATE = re.compile("[Â-ô][^\0-\x7f]")  # how Windows-1252 displays UTF-8
# De-identification would mask only a part of a name such as "Wa³êsa", "JosŽ" or "Pe\ufffda".
_GARBLED_WORD = re.compile(
    rf"{_UNDECODABLE}|\b[A-Z][A-Za-z]*+(?:\ufffd(?![sS]\b)|[‚ƒ„‡ˆ‹›˜¡¢£¤¥¦¨¬¯¸³¹¿][^\W\d])"
    r"|[a-z][ŠŒŽŸ‚]|[À-ÖØ-öø-ÿ]{4}"
)


def _decode_as_windows_1252(error: Any) -> tuple[str, int]:
    return error.object[error.start : error.end].decode("cp1252", "protorad.mark"), error.end


codecs.register_error("protorad.mark", lambda error: (_UNDECODABLE, error.end))
codecs.register_error("protorad.cp1252", _decode_as_windows_1252)


def decode_bytes(content: bytes, encoding: str | None = None) -> str:
    """Decode like `open_text`. Raise LookupError if `encoding` is unknown."""
    return content.decode(*_select_codec(content[:4], encoding))


def decode_markup(content: bytes, encoding: str | None = None) -> str:
    """Decode HTML or XML, in which a declared character set outranks `encoding`."""
    if declaration := _DECLARED_CHARSET.search(content, endpos=1024):
        with suppress(LookupError):
            codec = codecs.lookup(declaration[1].decode()).name
            # As in browsers, Latin-1 means Windows-1252, and ASCII text cannot declare UTF-16.
            is_default = codec.startswith("utf") or codec in ("ascii", "iso8859-1", "cp1252")
            return decode_bytes(content, None if is_default else codec)
    return decode_bytes(content, encoding)


@contextmanager
def open_text(stream: BinaryIO, encoding: str | None = None) -> Iterator[TextIO]:
    """Decode `stream` from its start, and leave it open on exit.

    A byte-order mark outranks `encoding`. With neither, the text is UTF-8, and a byte that is
    invalid in UTF-8 is Windows-1252. No byte raises an error: `is_garbled` detects the bad ones.
    """
    stream.seek(0)
    codec, error_handler = _select_codec(stream.read(4), encoding)
    stream.seek(0)
    text = io.TextIOWrapper(stream, codec, error_handler, newline="")
    try:
        yield text
    finally:
        if not stream.closed:
            text.detach()


def iter_lines(text: TextIO) -> Iterator[str]:
    """Rewind `text` and yield its lines, holding at most MAX_RECORD_LENGTH characters."""
    text.seek(0)
    for number, line in enumerate(iter(lambda: text.readline(limits.MAX_RECORD_LENGTH), ""), 1):
        if len(line) == limits.MAX_RECORD_LENGTH:
            raise limits.build_record_length_error(f"Line {number}")
        yield line


def fix_mojibake(text: str) -> str:
    """Restore UTF-8 that an earlier program decoded as Windows-1252, such as "JosÃ©"."""
    if text.isascii() or not _MOJIBAKE_CANDIDATE.search(text):
        return text
    import ftfy  # slow to import, and rarely needed

    return ftfy.fix_encoding(text)


def is_garbled(text: str) -> bool:
    return not text.isascii() and bool(_GARBLED_WORD.search(text))


def _select_codec(prefix: bytes, encoding: str | None) -> tuple[str, str]:
    """Return the codec and the error handler for content that starts with `prefix`."""
    codec = json.detect_encoding(prefix)  # reads the byte-order mark; it is not specific to JSON
    if codec == "utf-8" and encoding:
        return encoding, "protorad.mark"
    return codec, "protorad.cp1252" if codec.startswith("utf-8") else "protorad.mark"
