import pytest
from hypothesis import given
from hypothesis import strategies as st

from protorad_tasks.deidentification.masking import deidentify_text
from protorad_tasks.deidentification.normalization import NormalizedText
from protorad_tasks.deidentification.spans import Span

LINE_BREAKS = ["\r\n", "\r\r\n", "\n\n", "\n \n", r"\n", r"\r\n", "\\.br\\", "<br>", "_x000D_\n"]
LINES = ["Patient: Ysolde Quillfeather", "MRN: 4481229", "No effusion.", "Signed by Dr. Okafor"]
fragments = st.sampled_from([*LINE_BREAKS, "é", "e\u0301", "Ã¼", "ﬁ", "&amp;", "[NAME]", " ", "a"])
texts = st.lists(fragments, max_size=8).map("".join)


@pytest.mark.parametrize("line_break", LINE_BREAKS)
def test_masks_do_not_depend_on_line_break_style(line_break):
    expected = ["Patient: [NAME]", "MRN: [ID]", "No effusion.", "Signed by Dr. [NAME]"]
    assert deidentify_text(line_break.join(LINES)) == line_break.join(expected)


@pytest.mark.parametrize("name", ["Müller", "Mu\u0308ller", "MÃ¼ller", "M&uuml;ller"])
def test_every_encoding_of_an_accent_is_normalized(name):
    assert NormalizedText(name).text == "Muller"


@given(texts, texts)
def test_span_maps_to_the_same_word_in_the_original(before, after):
    original = f"{before} Zoë {after}"
    normalized = NormalizedText(original)
    start = normalized.text.index("Zoe")
    span = normalized.map_to_original(Span(start, start + 3, "NAME"))
    assert original[span.start : span.end] == "Zoë"
