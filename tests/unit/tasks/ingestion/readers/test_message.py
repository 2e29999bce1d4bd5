import pytest

from protorad_tasks.ingestion.readers.message import Message

LONG_TEXT = (
    "The lungs are clear, with no focal consolidation, pleural effusion or pneumothorax. "
    "The heart and the mediastinum are within normal limits."
)


@pytest.mark.parametrize(
    "text",
    [
        "Evaluate for pneumothorax",
        "HISTORY: Pneumothorax.\nFINDINGS: Right pleural line.",
        "IMPRESSION: No\npneumothorax.",
        "Pneumothorax?",
    ],
)
def test_conclusion_is_appended_although_its_words_occur_earlier(text):
    message = Message(text=text)
    message.append_text("Pneumothorax.", "CONCLUSION: ")
    assert message.text == f"{text}\n\nCONCLUSION: Pneumothorax."


def test_short_text_is_not_replaced_by_a_text_that_contains_its_words():
    message = Message(text="Pneumothorax.")
    message.append_text("Evaluate for pneumothorax")
    assert message.text == "Pneumothorax.\n\nEvaluate for pneumothorax"


def test_conclusion_that_equals_the_impression_is_not_repeated():
    text = "FINDINGS: Pleural line.\nIMPRESSION:\nPneumothorax."
    message = Message(text=text)
    message.append_text("Pneumothorax", "CONCLUSION: ")
    assert message.text == text


@pytest.mark.parametrize("step", [1, -1])
def test_longer_of_two_renditions_is_kept(step):
    letter = f"Department of Radiology\n{LONG_TEXT}\nPage 1"
    message = Message()
    for text in [LONG_TEXT, letter][::step]:
        message.append_text(text)
    assert message.text == letter
