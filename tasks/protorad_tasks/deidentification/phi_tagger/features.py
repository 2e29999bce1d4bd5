"""Split normalized text into tokens, and map each token to rows of the embedding table.

A token includes the whitespace before it, so the tokens of a text concatenate to that text.
"""

import re
from collections.abc import Mapping
from enum import IntFlag, auto
from functools import lru_cache
from string import ascii_lowercase, ascii_uppercase, digits
from zlib import crc32

from tokenizers.models import WordPiece

from protorad_tasks.deidentification.spans import BLANK

# Words are split where the case changes, because exports lose spaces: "SmithSmall effusion".
TOKEN_PATTERN = re.compile(
    r"\s*+(?:[A-Z]?[a-z]++|[A-Z]+(?![a-z])|[0-9]++|[^\W\0-\x7f]++|\0++|[-=_*#.~]{2,}+|\S)"
)
BUCKET_COUNT = 16_384
MAX_WORD_PIECE_COUNT = 4
_SHAPES = str.maketrans(ascii_lowercase + ascii_uppercase + digits, "a" * 26 + "A" * 26 + "0" * 10)
_MAX_WORD_LENGTH = 40


class WordClass(IntFlag):
    """The word lists that contain a word."""

    GIVEN_NAME = auto()
    SURNAME = auto()
    ENGLISH_NAME = auto()
    CITY = auto()
    TOWN = auto()
    REGION = auto()
    MEDICAL = auto()
    MEDICAL_PROPER_NOUN = auto()
    FREQUENT_WORD = auto()
    COMMON_WORD = auto()
    RARE_WORD = auto()


# The columns of a token's feature row. Training drops each group separately.
LAYOUT_COLUMNS = slice(0, 3)
WORD_COLUMNS = slice(3, 4)
AFFIX_COLUMNS = slice(4, 8)
LEXICON_COLUMNS = slice(8, 10)
WORD_PIECE_COLUMNS = slice(10, 10 + MAX_WORD_PIECE_COUNT)


def hash_word(word: str) -> int:
    return crc32(word.encode(errors="replace"))


def _classify_gap(gap: str) -> str:
    return "\n" if "\n" in gap else " " * min(2, len(gap.expandtabs()))


class Featurizer:
    """Row 0 of the table is padding, then come the hash buckets, then the word pieces."""

    def __init__(self, word_pieces: Mapping[str, int], lexicon: Mapping[int, int]) -> None:
        """`lexicon` maps `hash_word` of a lowercase word to its WordClass."""
        self._word_pieces = WordPiece(dict(word_pieces), unk_token="[UNK]")
        self._lexicon = lexicon
        self.get_features = lru_cache(maxsize=100_000)(self._compute_features)

    def _compute_features(self, token: str) -> tuple[int, ...]:
        word = token.lstrip()
        gap = _classify_gap(token[: -len(word)])
        word = BLANK if word[0] == BLANK else word[:_MAX_WORD_LENGTH]
        shape = word[:2].translate(_SHAPES) if word.isascii() else "?" + "L" * word.isalpha()
        key = word.lower()
        pieces = []
        if word.isdigit():
            # Only the magnitude of a number matters: it can be a month, a day, an age or a year.
            key = word[:2].ljust(len(word), "0") if len(word) in (1, 2, 4) else word[0] + "0"
        elif word.isalpha():
            pieces = [piece.id for piece in self._word_pieces.tokenize(key)]
        else:
            key = word[:2]
        word_class = self._lexicon.get(hash_word(key), 0)
        features = (
            f"{gap}{shape}",
            f"{shape[:1]}{min(len(word), 10)}",
            str(min(len(pieces), 5)),
            key,
            key[:3],
            key[-2:],
            key[-3:],
            key[-4:],
            str(word_class),
            f"{word_class & (WordClass.MEDICAL.value * 4 - 1)}{shape}",
        )
        buckets = [
            crc32(f.encode(errors="replace"), seed) % BUCKET_COUNT + 1
            for seed, f in enumerate(features)
        ]
        del pieces[MAX_WORD_PIECE_COUNT - 1 : -1]
        padding = [0] * (MAX_WORD_PIECE_COUNT - len(pieces))
        return (*buckets, *(piece + BUCKET_COUNT + 1 for piece in pieces), *padding)
