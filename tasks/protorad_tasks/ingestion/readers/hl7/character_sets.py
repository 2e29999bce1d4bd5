"""The character sets that a message declares in MSH-18 and in escape sequences."""

import re

from protorad_tasks.ingestion.readers.encoding import decode_bytes
from protorad_tasks.ingestion.readers.hl7.framing import get_header_value

# Maps each byte to one character, so that a file can be split before its messages are decoded.
BYTE_ENCODING = "latin-1"
# HL7 table 0211 without punctuation, and Windows code pages. ASCII, 8859/1 and UTF-8 are omitted,
# because the default decoding covers them and senders often declare one for another.
_ENCODINGS = {
    **{f"8859{part}": f"iso8859-{part}" for part in (*range(2, 10), 13, 15)},
    **{str(page): f"cp{page}" for page in range(1250, 1259)},
    **dict.fromkeys(("IR87", "IR159"), "iso2022_jp_ext"),
    "IR14": "shift_jis",
    "GB18030": "gb18030",
    "GB180302000": "gb18030",
    "KSX1001": "euc_kr",
    "BIG5": "big5",
}
_NAME_DECORATION = re.compile(r"^(?:ISO|WINDOWS|CP)|[\W_]")
# The ISO 2022 sequences of \Cxxyy\ that select a part of ISO 8859.
_ENCODING_BY_SEQUENCE = {
    f"2D{final_byte}": f"iso8859-{part}"
    for part, final_byte in enumerate(("41", "42", "43", "44", "4C", "47", "46", "48", "4D"), 1)
}
_SWITCH = re.compile(r"\\(?:C(2[89D][0-9A-F]{2})|M(24(?:[0-9A-F]{2}){1,2}))\\")


def get_encoding(header: str) -> str | None:
    """Return the codec for a raw MSH segment, or None for the default decoding."""
    names = get_header_value(header, 18).upper().split(header[5])
    encodings = (_ENCODINGS.get(_NAME_DECORATION.sub("", name)) for name in names)
    return next(filter(None, encodings), None)


def decode_segments(segments: list[str], encoding: str | None) -> list[str]:
    """Decode `segments` that were read as BYTE_ENCODING."""
    return [_decode_segment(segment, encoding) for segment in segments]


def _decode_segment(segment: str, encoding: str | None) -> str:
    first_text, *parts = _SWITCH.split(segment)
    texts = [decode_bytes(first_text.encode(BYTE_ENCODING), encoding)]
    for single_byte, multibyte, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        content = text.encode(BYTE_ENCODING)
        if multibyte:
            texts.append(decode_bytes(bytes.fromhex(f"1B{multibyte}") + content, "iso2022_jp_2"))
        else:
            texts.append(decode_bytes(content, _ENCODING_BY_SEQUENCE.get(single_byte, encoding)))
    return "".join(texts)
