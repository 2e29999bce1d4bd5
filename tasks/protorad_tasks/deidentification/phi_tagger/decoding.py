"""The tagger's output for one text, and its conversion to spans."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, groupby
from typing import get_args

import numpy as np

from protorad_tasks.deidentification.lexicon import (
    CLINICAL_WORDS,
    CREDENTIALS,
    FUNCTION_WORDS,
    ROLES,
    TITLES,
)
from protorad_tasks.deidentification.spans import BLANK, IdentifierType, Span, collect_offsets

# The network's class 0 is "not an identifier", and these follow.
IDENTIFIER_TYPES: tuple[IdentifierType, ...] = get_args(IdentifierType)
_PLACE_INDEX = IDENTIFIER_TYPES.index("PLACE")
# A missed identifier costs more than an erased word, so the threshold is low. These values were
# chosen on benchmarks/deidentification_sets/development.txt.
THRESHOLD = 0.08
# Erasing a clinical or function word can change a label or a route.
PROTECTED_THRESHOLD = 0.85
# For a token that continues an identifier, or repeats a word of one.
SUPPORTED_THRESHOLD = 0.01
_PROTECTED_WORDS = CLINICAL_WORDS | FUNCTION_WORDS | TITLES | CREDENTIALS | ROLES | {"l", "r"}
# Never masked, because that would invert a finding.
_NEGATIONS = frozenset({"no", "not", "nil", "without", "negative"})


class TaggedText:
    def __init__(self, tokens: list[str], probabilities: np.ndarray, types: np.ndarray) -> None:
        """Each token has its probability of being an identifier, and its likeliest type's index."""
        self._tokens = tokens
        self._probabilities = probabilities
        self._types = types
        self._candidates: list[int] = (probabilities > SUPPORTED_THRESHOLD).nonzero()[0].tolist()

    @cached_property
    def _ends(self) -> list[int]:
        return list(accumulate(map(len, self._tokens)))

    def get_probability(self, span: Span) -> float:
        """Return the highest probability among the tokens that `span` overlaps."""
        first = bisect_right(self._ends, span.start)
        return self._probabilities[first : bisect_left(self._ends, span.end) + 1].max(initial=0)

    def decode_spans(self, rule_spans: Sequence[Span]) -> Iterator[Span]:
        """Yield the identifiers outside `rule_spans`."""
        words = self._get_candidate_words(rule_spans)
        selected = {
            index
            for index, word in words.items()
            if self._probabilities[index]
            > (PROTECTED_THRESHOLD if word in _PROTECTED_WORDS else THRESHOLD)
        }
        repeated = {words[index] for index in selected if len(words[index]) > 2} - _PROTECTED_WORDS
        selected |= {index for index, word in words.items() if word in repeated}
        for step in (1, -1):
            for index in list(words)[::step]:
                if index - step in selected and self._continues_identifier(index, step, selected):
                    selected.add(index)
        for _, run in groupby(enumerate(sorted(selected)), key=lambda pair: pair[1] - pair[0]):
            # Punctuation at either end stays, because it may end a sentence.
            if indices := [index for _, index in run if words[index].isalnum()]:
                yield self._build_span(indices)

    def _get_candidate_words(self, masked_spans: Sequence[Span]) -> dict[int, str]:
        offsets = collect_offsets(masked_spans) if self._candidates else ()
        words = ((index, self._tokens[index].lstrip().lower()) for index in self._candidates)
        return {
            index: word
            for index, word in words
            if word not in _NEGATIONS
            and word[0] != BLANK
            and self._ends[index] - 1 not in offsets
            and not (word == "." and self._ends_sentence(index))
        }

    def _ends_sentence(self, index: int) -> bool:
        """Return whether the period at `index` follows a whole word and precedes whitespace."""
        following = "".join(self._tokens[index + 1 : index + 2])
        return len(self._tokens[index - 1].lstrip()) > 3 and following[:1].isspace()

    def _continues_identifier(self, index: int, step: int, selected: set[int]) -> bool:
        """Return whether a token belongs with its selected neighbour at `index - step`."""
        later_token = self._tokens[max(index, index - step)]
        gap = later_token.removesuffix(later_token.lstrip())
        if gap not in ("", " "):
            return False
        word = self._tokens[index].lstrip()
        is_same_word = not gap and word.isalnum() and self._tokens[index - step][-1].isalnum()
        # Facility names often end in ordinary words: "Lakeside Foot and Ankle".
        is_place_word = self._types[index - step] == _PLACE_INDEX == self._types[index]
        is_place_word &= word.isalpha() and (
            word.lower() not in FUNCTION_WORDS or word in ("and", "of", "for")
        )
        return is_same_word or is_place_word or index + step in selected

    def _build_span(self, indices: list[int]) -> Span:
        ((type_index, _),) = Counter(self._types[indices].tolist()).most_common(1)
        start = self._ends[indices[0]] - len(self._tokens[indices[0]].lstrip())
        # The period of a final initial is included unless it may end the sentence.
        has_period = self._tokens[indices[-1] + 1 : indices[-1] + 3] == [".", ","]
        return Span(start, self._ends[indices[-1] + has_period], IDENTIFIER_TYPES[type_index])
