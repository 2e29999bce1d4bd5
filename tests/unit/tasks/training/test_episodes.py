import random

import pytest

from protorad_schemas.encoder import Passage
from protorad_schemas.training_config import TrainingConfig
from protorad_tasks.training.corpus import load_corpus
from protorad_tasks.training.episodes import EpisodeSampler, LabeledMention, split_by_structure


@pytest.fixture(scope="module")
def corpus():
    return load_corpus(seed=0)


@pytest.fixture(scope="module")
def batches(corpus):
    sampler = EpisodeSampler(corpus, TrainingConfig(side_episodes=True), "training")
    rng = random.Random(0)
    return [sampler.sample_batch(rng) for _ in range(20)]


def test_validation_fraction_is_near_the_configured_one(corpus):
    training, validation = split_by_structure(corpus, TrainingConfig(validation_share=0.15))
    assert 0.1 < len(validation) / (len(training) + len(validation)) < 0.25


def test_splits_have_no_structure_or_sentence_in_common(corpus):
    training, validation = split_by_structure(corpus, TrainingConfig())
    assert not {m.structure for m in training} & {m.structure for m in validation}
    assert not {m.passage.text for m in training} & {m.passage.text for m in validation}


def test_main_episode_has_the_shape_in_the_paper(batches):
    for _, (main_episode, *_) in batches:
        assert 2 <= len(main_episode) <= 4
        assert {len(support) for support, _ in main_episode} == {16}
        assert {len(queries) for _, queries in main_episode} == {8}


def test_support_and_query_sets_are_disjoint(batches):
    for passages, episodes in batches:
        for episode in episodes:
            indices = [index for support, queries in episode for index in support + queries]
            assert len(set(indices)) == len(indices)
            assert max(indices) < len(passages)


def test_mention_repr_matches_release_0_1_0_fingerprints():
    assert repr(LabeledMention(Passage("Tear.", 0, 4), "tear", {"state": "present"})) == (
        "Mention(passage=Passage(text='Tear.', start=0, end=4), structure='tear', "
        "classes={'state': 'present'})"
    )
