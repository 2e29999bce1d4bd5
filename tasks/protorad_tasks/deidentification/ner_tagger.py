"""A named-entity recognition (NER) model, with its labels mapped to identifier types."""

import re
from collections.abc import Sequence
from functools import lru_cache

from protorad_tasks.deidentification.spans import IdentifierType, Span
from protorad_tasks.token_classifier import TokenClassifier, load_token_classifier

# Label patterns of general, clinical and privacy models. The first match applies.
_TYPE_BY_LABEL_PATTERN: dict[str, IdentifierType | None] = {
    r"^(?:O|LABEL_0)$|MISC|NORP|PRODUCT|CARDINAL|ORDINAL|QUANTITY|PERCENT|LANGUAGE": None,
    r"LOC|ORG|GPE|FAC|HOSP|CITY|STREET|ADDRESS|COUNTY": "PLACE",
    r"DATE": "DATE",
    r"(?:\b|_)ID|NUM": "ID",
}


def _get_identifier_type(label: str) -> IdentifierType | None:
    for pattern, identifier_type in _TYPE_BY_LABEL_PATTERN.items():
        if re.search(pattern, label.upper()):
            return identifier_type
    return "NAME"


class NerTagger:
    def __init__(self, classifier: TokenClassifier) -> None:
        self._classifier = classifier
        self._types = {label: _get_identifier_type(label) for label in classifier.labels.values()}

    def tag_sentences(self, sentences: Sequence[str]) -> list[list[Span]]:
        """Return, for each sentence, the subword tokens that belong to an entity."""
        return [
            [Span(start, end, type_) for start, end, label in tags if (type_ := self._types[label])]
            for tags in self._classifier.classify_tokens(sentences)
        ]


@lru_cache(maxsize=1)
def load_ner_tagger(name: str) -> NerTagger:
    remedy = "Set it to a model such as dslim/bert-base-NER."
    return NerTagger(load_token_classifier(name, setting="deidentification.ner", remedy=remedy))
