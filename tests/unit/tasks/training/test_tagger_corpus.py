import random
from itertools import islice

from protorad_tasks.segments.spine_levels import find_level_groups
from protorad_tasks.token_classifier import TaggedSpan
from protorad_tasks.training.tagger_corpus import TaggedSentence, sample_augmented_sentences

LEVEL_SPANS = [TaggedSpan(3, 7, "LEVEL"), TaggedSpan(12, 16, "LEVEL")]
CORPUS = [TaggedSentence("At C3-4 and C5-6, spurs.", LEVEL_SPANS), TaggedSentence("Normal.", [])]
SAMPLES = list(islice(sample_augmented_sentences(CORPUS, random.Random(0)), 2000))


def test_each_respelled_level_parses_as_one_level():
    for text, entities in SAMPLES:
        for start, end, _ in entities:
            ((level_names, *_),) = find_level_groups(text, [(start, end)])
            assert len(level_names) == 1 and level_names[0], text


def test_augmentation_changes_only_the_entity_spans():
    for text, entities in SAMPLES:
        for start, end, _ in reversed(entities):
            text = text[:start] + text[end:]
        assert text in ("At  and , spurs.", "Normal.")
