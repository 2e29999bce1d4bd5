"""Detection of encoded and binary data, which de-identification cannot inspect."""

import base64
import re

import polars as pl

_MIN_OPAQUE_LENGTH = 130  # longer than a SHA-512 digest, which a signature line can contain
_MIN_CONTROL_COUNT = 3
_MIN_CONTROL_FRACTION = 0.05

_BASE64_RUN = r"[A-Za-z0-9+/_-]{16,}"
_HEX_RUN = r"(?:[0-9A-Fa-f]{2}(?:[\s:,%-]|\\x)?){10,}"
_BASE64 = re.compile(rf"{_BASE64_RUN}+(?:\s++{_BASE64_RUN}+)*+")
_HEX = re.compile(_HEX_RUN)
URL = re.compile(r"https?://\S+")  # masked as a whole, including any access token
_PLAIN_TEXT = re.compile(r"[\t\n\r -~\xa0-\xff\u2010-\u2027]{10,}")
_PDF_SYNTAX = r"%PDF-\d\.\d|\bendobj\b|/FlateDecode"
_CONTROL_CHARACTER = r"[\x01-\x08\x0e-\x1b\x7f-\x9f\ufffd\uffff]"


def is_binary(text: pl.Expr) -> pl.Expr:
    """Match raw PDF, and bytes that were decoded as if they were text."""
    control_count = text.str.count_matches(_CONTROL_CHARACTER)
    min_count = (text.str.len_chars() * _MIN_CONTROL_FRACTION).clip(_MIN_CONTROL_COUNT)
    return text.str.contains(_PDF_SYNTAX) | (control_count >= min_count)


def may_contain_blob(text: pl.Expr) -> pl.Expr:
    """The vectorized prefilter of `contains_blob`."""
    return text.str.contains(f"{_BASE64_RUN}|{_HEX_RUN}")


def contains_blob(text: str) -> bool:
    """Whether `text` has Base64 or hex that is long, is most of `text`, or decodes to text."""
    text = URL.sub("", text)
    min_length = min(_MIN_OPAQUE_LENGTH, 0.8 * len(text.strip()))
    for run in _HEX.findall(text):
        digits = re.sub("[^0-9a-f]", "", run.lower())
        # A table of numbers has no letter.
        if not (digits.isdigit() or digits.isalpha()) and (
            len(digits) >= min_length or _is_plain_text(bytes.fromhex(digits))
        ):
            return True
    for run in _BASE64.findall(text):
        # Words have far fewer lowercase letters before an uppercase one than Base64's 1 in 6.
        if len(run) >= min_length and len(re.findall("[a-z][A-Z]", run)) > len(run) / 10:
            return True
        for line in run.split():
            if _is_plain_text(base64.urlsafe_b64decode(line[: len(line) // 4 * 4])):
                return True
    return False


def _is_plain_text(content: bytes) -> bool:
    # Removing null bytes converts UTF-16. The last character may be truncated.
    text = content.replace(b"\0", b"").decode(errors="replace").removesuffix("\ufffd")
    return bool(_PLAIN_TEXT.fullmatch(text))
