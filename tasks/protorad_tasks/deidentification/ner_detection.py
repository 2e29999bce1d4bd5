"""Apply the NER model to candidates: words that are neither masked nor in the word lists."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping

from protorad_tasks.deidentification.lexicon import STOP_WORDS
from protorad_tasks.deidentification.ner_tagger import load_ner_tagger
from protorad_tasks.deidentification.spans import BLANK, IdentifierType, Span
from protorad_tasks.deidentification.tokenization import Token, is_eponym, is_typo, tokenize_text
from protorad_tasks.sentences.headings import split_at_headings

_SENTENCE_END = re.compile(r"\n|(?<=[^\W\d_]{3}[.!?]) |(?<=\0\.) |\Z")


def find_entities(texts: Mapping[int, str], model_name: str) -> dict[int, list[Span]]:
    """Return the candidates in the normalized `texts` that the model labels as entities."""
    tagger = load_ner_tagger(model_name)
    candidates = {
        row: [
            token
            for token in tokenize_text(text)
            if _is_candidate(token) and not _is_heading(token)
        ]
        for row, text in texts.items()
    }
    # For each distinct sentence: the row, lookup key and offset of each of its candidates.
    occurrences: dict[str, list[tuple[int, str, int]]] = defaultdict(list)
    for row, tokens in candidates.items():
        text = texts[row] if tokens else ""
        boundaries = [0, *(match.end() for match in _SENTENCE_END.finditer(text))]
        for token in tokens:
            index = bisect_right(boundaries, token.start)
            start, end = boundaries[index - 1 : index + 1]
            sentence = text[start:end].replace(BLANK, "X").rstrip()
            occurrences[sentence].append((row, token.key, token.start - start))
    if not occurrences:
        return {}
    types: dict[int, dict[str, IdentifierType]] = defaultdict(dict)
    # Sorted, so that a word tagged with two types gets the same one in any batch.
    sentences = sorted(occurrences)
    for sentence, spans in zip(sentences, tagger.tag_sentences(sentences), strict=True):
        for row, key, offset in occurrences[sentence]:
            # NER models are trained on the first subword of each word.
            for span in spans:
                if span.start <= offset < span.end:
                    types[row].setdefault(key, span.identifier_type)
    return {
        row: [Span(t.start, t.end, row_types[t.key]) for t in candidates[row] if t.key in row_types]
        for row, row_types in types.items()
    }


def _is_candidate(token: Token) -> bool:
    if token.is_clinical or len(token.key) < 3 or token.key in STOP_WORDS or token.touches_digit:
        return False
    if token.is_modifier and not token.is_listed_name:  # an unknown term, as in "TMJS pain"
        return False
    if token.is_safe:  # "Bell" in mid-sentence
        is_distinctive = token.is_listed_name and token.is_title and not token.starts_sentence
    elif token.is_capitalized and not token.starts_sentence:
        is_distinctive = token.is_title or token.is_name_like
    else:
        is_distinctive = token.is_name_like and not is_typo(token.key)
    return is_distinctive and not (token.is_label or is_eponym(token))


def _is_heading(token: Token) -> bool:
    return any(section for section, _ in split_at_headings(token.key))
