import re
from types import SimpleNamespace

from protorad import Finding
from protorad_tasks.segments.grouping import group_finding_segments
from protorad_tasks.segments.tagger import SegmentTagger, merge_token_tags
from protorad_tasks.sentences.splitting import split_sentences
from protorad_tasks.token_classifier import TaggedSpan

from support import make_reports

STENOSIS = Finding.load("severe_foraminal_stenosis")
ACL_TEAR = Finding.load("acl_complete_tear")
NO_MATCH = "$^"


def make_stub_tagger(entity, pattern):
    """Return a tagger whose classifier tags the matches of `pattern` as `entity`."""

    def classify_tokens(texts):
        return [
            [TaggedSpan(*match.span(), f"B-{entity}") for match in re.finditer(pattern, text)]
            for text in texts
        ]

    classifier = SimpleNamespace(
        labels={0: "O", 1: f"B-{entity}"},
        classify_tokens=classify_tokens,
        compute_digest=lambda: "0",
    )
    return SegmentTagger(classifier, "stub")


def get_segment_texts(text, finding, tagger):
    rows = make_reports(text)
    segments = group_finding_segments(split_sentences(rows), finding, rows["report_id"], tagger)
    return {name: text for name, text in segments.select("segment", "text").rows() if name}


def test_token_tags_merge_into_entities_without_window_duplicates():
    labels = ("B-LEVEL", "I-LEVEL", "B-LEVEL", "O", "I-ACL", "I-PCL")
    tokens = [TaggedSpan(index, index + 1, label) for index, label in enumerate(labels)]
    assert merge_token_tags(sorted(tokens * 2)) == [
        TaggedSpan(0, 2, "LEVEL"),
        TaggedSpan(2, 3, "LEVEL"),
        TaggedSpan(4, 5, "ACL"),
        TaggedSpan(5, 6, "PCL"),
    ]


def test_tagged_level_propagates_to_following_sentences():
    text = "At C5=6 there is a bulge. The foramina are narrow."
    tagger = make_stub_tagger("LEVEL", r"C5=6|bulge")
    assert get_segment_texts(text, STENOSIS, None) == {}
    assert get_segment_texts(text, STENOSIS, tagger) == {"C5-C6": text}


def test_tagger_replaces_the_level_rules():
    text = "At C5-6 there is a bulge. The foramina are narrow."
    assert get_segment_texts(text, STENOSIS, make_stub_tagger("LEVEL", NO_MATCH)) == {}


def test_tagger_replaces_the_terms_of_a_ligament_in_its_labels():
    text = "The LCA is torn."
    assert get_segment_texts(text, ACL_TEAR, make_stub_tagger("ACL+PCL", "LCA")) == {"acl": text}


def test_terms_apply_to_a_ligament_that_the_tagger_has_no_label_for():
    text = "The ACL is torn."
    assert get_segment_texts(text, ACL_TEAR, make_stub_tagger("LEVEL", NO_MATCH)) == {"acl": text}


def test_tagger_does_not_support_ligaments_outside_the_knee():
    elbow_finding = ACL_TEAR.model_copy(update={"body_part": "elbow", "structure": "lcl"})
    assert not make_stub_tagger("LCL", "LCL").supports_finding(elbow_finding)
