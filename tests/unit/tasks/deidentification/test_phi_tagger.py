"""The shipped tagger. No text here is in its training corpus."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from protorad_tasks.deidentification.masking import deidentify_text
from protorad_tasks.deidentification.phi_tagger.decoding import TaggedText
from protorad_tasks.deidentification.phi_tagger.features import TOKEN_PATTERN
from protorad_tasks.deidentification.phi_tagger.tagger import load_phi_tagger
from protorad_tasks.deidentification.spans import Span, mask_spans

from support import ROOT

MAX_SHIPPED_WEIGHT_BYTES = 25_000_000


@given(st.text(max_size=50))
def test_tokens_concatenate_to_the_text(text):
    assert "".join(TOKEN_PATTERN.findall(text)) == text.rstrip()


def test_probabilities_do_not_depend_on_the_batch():
    text = "Results to Marisol at Kestrel Bay"
    alone, *_ = load_phi_tagger().tag_texts([text])
    _, batched, _ = load_phi_tagger().tag_texts(["Signed by Dr.", text, "Hospital, MD"])
    for token in TOKEN_PATTERN.finditer(text):
        span = Span(*token.span(), "NAME")
        assert batched.get_probability(span) == pytest.approx(alone.get_probability(span), abs=1e-5)


def test_negation_survives_a_certain_tagger():
    text = "Anna Lee No fracture"
    tagged = TaggedText(TOKEN_PATTERN.findall(text), np.array([1, 1, 1, 0]), np.zeros(4, int))
    assert mask_spans(text, tagged.decode_spans([])) == "[NAME] No fracture"


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("Results were given to Marisol in the emergency department.", "Marisol"),
        ("findings discussed with thandeka mbatha by phone", "mbatha"),
        ("Prior study at Kestrel\nBay Imaging is not available.", "Bay"),
        ("No effusion.Signed byOkafor, MD", "Okafor"),
        ("Patient: Иванов Пётр\nNo effusion.", "Иванов"),
        ("Advice for a 58-year-old male, Peter Smith, with stage 2 CKD.", "Smith"),
        ("She lives in Dunmarrow with her son.", "Dunmarrow"),
    ],
)
def test_identifier_without_a_rule_is_masked(text, word):
    assert word not in deidentify_text(text)


@pytest.mark.parametrize(
    "text",
    [
        "Calcaneal fracture, Sanders IIB.",
        "Axial T1 Dixon and sagittal STIR.",
        "PI-RADS 4 lesion in the left midgland.",
        "LSS MRI\nMild disc bulge.",
        "A 73yo female.",
        "Ferritin 104000, platelets 512000.",
        "On Eliquis. Medtronic pacemaker in place.",
    ],
)
def test_clinical_proper_noun_is_kept(text):
    assert deidentify_text(text) == text


@pytest.mark.parametrize("text", ["Rose tolerated the exam.", "ROSE TOLERATED IT.", "rose fell"])
def test_known_first_name_that_is_a_common_word_is_masked(text):
    assert "rose" not in deidentify_text(text, names=["Hill, Rose"]).lower()


def test_shipped_weights_are_within_the_size_limit():
    sizes = [path.stat().st_size for path in (ROOT / "tasks").rglob("*.safetensors")]
    assert 0 < sum(sizes) < MAX_SHIPPED_WEIGHT_BYTES
