"""Decoding of the escape sequences that an export leaves in a text."""

import re

from protorad_tasks.deidentification.lexicon import load_english_word_ranks
from protorad_tasks.ingestion.readers.attachments import MARKUP_PATTERN, convert_markup

# Matches every text that `decode_text` changes. It is valid in polars.
ENCODED_TEXT_PATTERN = rf"\\|_x00|{MARKUP_PATTERN}"

_SPREADSHEET_ESCAPE = re.compile(r"_x000D_(?:_x000A_|\r?\n)?|_x000A_", re.IGNORECASE)
_HL7_LINE_BREAK = r"\.br|\.sp ?\d?|X0D0A|X0D\\\\X0A|X0[AD]"
_HL7_CHARACTERS = {"E": "\\", "F": "|", "S": "^", "T": "&", "R": "~", "H": "", "N": ""}
_HL7_ESCAPE = re.compile(rf"\\(?:{_HL7_LINE_BREAK}|([EFSTRHN]))\\")
# A single letter between backslashes is not sufficient evidence of HL7, as in "L\R\midline".
_HL7_EVIDENCE = re.compile(rf"\\(?:{_HL7_LINE_BREAK}|E)\\| \\T\\ ")
_PATH_COMPONENT = r"\\(?![nrt](?![a-z]))[^\s\\]+"
_BACKSLASH_ESCAPE = re.compile(
    # A Windows path, a UNC path, or a lowercase spinal level such as c7\t1.
    rf"(?P<literal>(?:\b[A-Z]:|(?<!\S)\\(?=\\[\w.-]{{2,}}+\\\w))(?:{_PATH_COMPONENT})+"
    r"|\b[ct]\d\d?\\t\d)"
    r"|\\{1,2}(?:u(?P<code>[0-9a-cA-C][\da-fA-F]{3})|r\\{1,2}n|(?P<letter>[nrt])(?=(?P<rest>[a-z]*)))"
)


def decode_text(text: str) -> str:
    """Convert markup and the escapes of spreadsheets, HL7 and JSON to plain text.

    Raises:
        UnreadableContentError: The markup is corrupt.
    """
    text = _SPREADSHEET_ESCAPE.sub("\n", text).replace("_x0009_", "\t")
    if _HL7_EVIDENCE.search(text):
        text = _HL7_ESCAPE.sub(lambda match: _HL7_CHARACTERS.get(match[1], "\n"), text)
    # Markup is converted first, because RTF has control words such as \tab.
    return _BACKSLASH_ESCAPE.sub(_decode_backslash_escape, convert_markup(text))


def _decode_backslash_escape(match: re.Match[str]) -> str:
    if match["code"]:
        return chr(int(match["code"], 16))
    if match["literal"] or (match["rest"] and _starts_word(match["letter"], match["rest"])):
        return match[0]
    return "\t" if match["letter"] == "t" else "\n"


def _starts_word(letter: str, rest: str) -> bool:
    r"""Whether the backslash separates words, as in `mass\nodule` but not in `left\nlung`."""
    ranks = load_english_word_ranks()
    return ranks.get(letter + rest, len(ranks)) < ranks.get(rest, len(ranks))
