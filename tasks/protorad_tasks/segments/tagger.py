"""The paper's method of locating spinal levels and knee structures: a token classifier."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from os import PathLike, fspath

from protorad_schemas.errors import EncoderError
from protorad_schemas.finding import Finding
from protorad_schemas.model import TaggerIdentity
from protorad_tasks.embedding.pretrained import get_modification_time
from protorad_tasks.token_classifier import TaggedSpan, TokenClassifier, load_token_classifier

LEVEL_ENTITY = "LEVEL"
_MAX_CACHE_SIZE = 200_000
_REMEDY = "Train one with `protorad train-tagger`."


class SegmentTagger:
    """Its entities are LEVEL and the knee ligaments. The label "ACL+PCL" denotes both."""

    def __init__(self, classifier: TokenClassifier, name: str) -> None:
        self._classifier = classifier
        self.entities = {e for label in classifier.labels.values() for e in _parse_entities(label)}
        self.identity = TaggerIdentity(name=name, digest=classifier.compute_digest())
        # Keyed by sentence, because the findings of one body part tag the same sentences.
        self._cache: dict[str, list[TaggedSpan]] = {}

    def supports_finding(self, finding: Finding) -> bool:
        """An unsupported finding is grouped by the rules."""
        return _get_target_entity(finding) in self.entities

    def find_entity_spans(
        self, texts: Sequence[str], finding: Finding
    ) -> dict[str, list[tuple[int, int]]]:
        """Map each text to the spans of the finding's entity. Return {} if it is unsupported."""
        if not self.supports_finding(finding):
            return {}
        # Replaced rather than cleared, because another thread may be reading it.
        cache = self._cache = {} if len(self._cache) > _MAX_CACHE_SIZE else self._cache
        uncached = [text for text in dict.fromkeys(texts) if text not in cache]
        tags = map(merge_token_tags, self._classifier.classify_tokens(uncached))
        cache.update(zip(uncached, tags, strict=True))
        entity = _get_target_entity(finding)
        return {
            text: [tag[:2] for tag in cache[text] if entity in _parse_entities(tag.label)]
            for text in texts
        }


def merge_token_tags(tokens: Iterable[TaggedSpan]) -> list[TaggedSpan]:
    """Merge BIO-labelled tokens into entities, skipping a token that overlaps the previous one."""
    entities: list[TaggedSpan] = []
    previous_entity = "O"
    previous_end = 0
    for start, end, label in tokens:
        if start < previous_end:
            continue
        entity = re.sub("^[BI]-", "", label)
        if entity != "O" and entity == previous_entity and not label.startswith("B-"):
            entities[-1] = entities[-1]._replace(end=end)
        elif entity != "O":
            entities.append(TaggedSpan(start, end, entity))
        previous_entity = entity
        previous_end = end
    return entities


def load_segment_tagger(name: str | PathLike[str] | None) -> SegmentTagger | None:
    """Load the tagger with this model name or directory. Return None if `name` is empty."""
    return _load_cached(fspath(name), get_modification_time(fspath(name))) if name else None


@lru_cache(maxsize=1)
def _load_cached(name: str, _modification_time: int) -> SegmentTagger:
    tagger = SegmentTagger(load_token_classifier(name, setting="tagger", remedy=_REMEDY), name)
    if tagger.entities.isdisjoint({LEVEL_ENTITY, "ACL"}):
        raise EncoderError(
            f"The model '{name}' in the setting tagger has neither LEVEL nor ACL among its labels, "
            f"so it cannot find levels or knee structures. {_REMEDY}"
        )
    return tagger


def _parse_entities(label: str) -> list[str]:
    return re.sub("^[BI]-", "", label.upper()).split("+")


def _get_target_entity(finding: Finding) -> str | None:
    if finding.grouping == "structure" and finding.body_part == "knee":  # an elbow has an LCL too
        return str(finding.structure).upper()
    return LEVEL_ENTITY if finding.grouping == "levels" else None
