"""Training data for the segment tagger, derived from the bundled corpus.

The corpus has no level annotations, so regular expressions label it. A model trained on those
labels alone would only reproduce the expressions. Augmentation therefore adds level spellings and
typos that no rule matches.
"""

import random
import re
from collections.abc import Iterator
from typing import NamedTuple

from protorad_schemas.finding import SPINE_LEVELS
from protorad_tasks.segments.spine_levels import find_level_spans
from protorad_tasks.segments.tagger import LEVEL_ENTITY
from protorad_tasks.token_classifier import TaggedSpan
from protorad_tasks.training.corpus import iter_corpus_lines, parse_line

_CRUCIATE = r"(?:cru\w+|crossed|crew she ate)(?: lig\w*)?"
_COLLATERAL = r"collateral(?: lig\w*)?"
# If two patterns match at the same offset, the first takes precedence.
_STRUCTURES = {
    "ACL": rf"a[ .]?c[ .]?l|lca|ant(?:erior|\.)? {_CRUCIATE}|crossed anterior ligament",
    "PCL": rf"p[ .]?c[ .]?l|lcp|post(?:erior|\.)? {_CRUCIATE}",
    "ACL+PCL": rf"anterior and posterior {_CRUCIATE}|(?:bi)?cruciates?(?: lig\w*)?",
    "MCL": rf"mcl|(?:medial|tibial|internal) {_COLLATERAL}",
    "LCL": rf"lcl|(?:lateral|fibular|external) {_COLLATERAL}",
    "MCL+LCL": rf"medial and lateral {_COLLATERAL}|collateral ligaments|collaterals",
}
_STRUCTURE_PATTERN = re.compile("|".join(rf"\b({p})\b" for p in _STRUCTURES.values()), re.I)
BIO_LABELS = ["O", *(f"{tag}-{name}" for name in (LEVEL_ENTITY, *_STRUCTURES) for tag in "BI")]

_LEVELS = [level for levels in SPINE_LEVELS.values() for level in levels]
_SEPARATORS = ("-", "-", "-", "/", "/", " - ", " / ", "–", "_", "\\", "", " ", ".", "--", "=", " -")
_RESPELLING_RATE = 0.5
_TYPO_RATE = 0.15
_ENTITY_SENTENCE_RATE = 0.7


class TaggedSentence(NamedTuple):
    text: str
    entities: list[TaggedSpan]


def load_tagged_corpus(seed: int) -> list[TaggedSentence]:
    texts = {passage.text for line in iter_corpus_lines(seed) for passage, _ in parse_line(line)}
    return [TaggedSentence(text, _find_entities(text)) for text in sorted(texts)]


def sample_augmented_sentences(
    corpus: list[TaggedSentence], rng: random.Random
) -> Iterator[TaggedSentence]:
    """Yield an infinite stream in which sentences with entities are oversampled."""
    positives = [sentence for sentence in corpus if sentence.entities]
    negatives = [sentence for sentence in corpus if not sentence.entities]
    while True:
        source = rng.choice(positives if rng.random() < _ENTITY_SENTENCE_RATE else negatives)
        text = ""
        entities = []
        offset = 0
        for start, end, label in source.entities:
            words = source.text[start:end]
            if label == LEVEL_ENTITY and words[-1].isdigit() and rng.random() < _RESPELLING_RATE:
                words = _sample_level_spelling(rng)
            elif (
                label != LEVEL_ENTITY and len(words) > len("cruciate") and rng.random() < _TYPO_RATE
            ):
                words = _insert_typo(words, rng)
            text += source.text[offset:start] + words
            entities.append(TaggedSpan(len(text) - len(words), len(text), label))
            offset = end
        yield TaggedSentence(text + source.text[offset:], entities)


def _find_entities(text: str) -> list[TaggedSpan]:
    names = list(_STRUCTURES)
    matches = _STRUCTURE_PATTERN.finditer(text)
    structures = [TaggedSpan(*match.span(), names[(match.lastindex or 1) - 1]) for match in matches]
    return sorted(structures + [TaggedSpan(*span, LEVEL_ENTITY) for span in find_level_spans(text)])


def _sample_level_spelling(rng: random.Random) -> str:
    upper, lower = rng.choice(_LEVELS).split("-")
    separator = rng.choice(_SEPARATORS)
    if upper[0] == lower[0] and (separator or upper[0] != "T") and rng.random() < 0.5:
        lower = lower[1:]
    spelling = f"{upper}{separator}{lower}".replace("T", rng.choice("TTD"))
    return re.sub(r"(?<=[A-Z])", " ", spelling) if rng.random() < 0.1 else spelling


def _insert_typo(text: str, rng: random.Random) -> str:
    """Transpose, delete, duplicate or substitute one character."""
    index = rng.randrange(1, len(text) - 2)
    first = text[index]
    second = text[index + 1]
    typos = (second + first, first, first + first + second, rng.choice("aeiou") + second)
    return text[:index] + rng.choice(typos) + text[index + 2 :]
