"""The optional `ner` model."""

from pathlib import Path
from string import ascii_lowercase

import pytest

from protorad_schemas.errors import EncoderError
from protorad_tasks.deidentification.ner_tagger import NerTagger, load_ner_tagger
from protorad_tasks.deidentification.phi_tagger.decoding import TaggedText

from support.deidentification import mask_texts

LONG_PREFIX = "no small effusion and " * 40
TEXTS = ["No Baker cyst, says zorvek.", None, "", f"{LONG_PREFIX}thanks, zorvek.", "No tear."]
EXPECTED = ["No Baker cyst, says [NAME].", None, "", f"{LONG_PREFIX}thanks, [NAME].", "No tear."]


@pytest.fixture(autouse=True)
def disable_shipped_tagger(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(TaggedText, "decode_spans", lambda *_: [])


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory: pytest.TempPathFactory) -> str:
    """A model with 32 positions that labels every token as a person."""
    from transformers import BertConfig, BertForTokenClassification, BertTokenizer

    directory = tmp_path_factory.mktemp("ner")
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *ascii_lowercase]
    tokens += [f"##{letter}" for letter in ascii_lowercase]
    BertTokenizer(vocab={token: index for index, token in enumerate(tokens)}).save_pretrained(
        directory
    )
    sizes = {"hidden_size": 8, "num_attention_heads": 1, "intermediate_size": 8}
    config = BertConfig(
        vocab_size=len(tokens),
        num_hidden_layers=1,
        max_position_embeddings=32,
        id2label={0: "O", 1: "B-PER"},
        **sizes,
    )
    network = BertForTokenClassification(config)
    network.classifier.bias.data[1] = 100
    network.save_pretrained(directory)
    network.bert.save_pretrained(directory / "headless")
    BertTokenizer.from_pretrained(directory).save_pretrained(directory / "headless")
    return str(directory)


def test_model_masks_only_words_that_rules_do_not_recognize(model_directory: str) -> None:
    assert mask_texts(TEXTS) == TEXTS
    assert mask_texts(TEXTS, ner=model_directory) == EXPECTED


def test_output_is_independent_of_batch(model_directory: str) -> None:
    assert [mask_texts([text], ner=model_directory)[0] for text in TEXTS] == EXPECTED


def test_masking_with_model_is_idempotent(model_directory: str) -> None:
    assert mask_texts(EXPECTED, ner=model_directory) == EXPECTED


def test_model_does_not_mask_allowed_phrase(model_directory: str) -> None:
    assert mask_texts(TEXTS, ner=model_directory, allow=["zorvek"]) == TEXTS


def test_model_runs_once_per_distinct_candidate_sentence(
    model_directory: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    tagged_sentences: list[str] = []

    def record_sentences(_: NerTagger, sentences: list[str]) -> list[list]:
        tagged_sentences.extend(sentences)
        return [[] for _ in sentences]

    monkeypatch.setattr(NerTagger, "tag_sentences", record_sentences)
    mask_texts(["No tear. Thanks, zorvek. No cyst."] * 3, ner=model_directory)
    assert tagged_sentences == ["Thanks, zorvek."]


def test_directory_without_model_is_rejected(tmp_path: Path) -> None:
    with pytest.raises(EncoderError, match="cannot be loaded"):
        load_ner_tagger(str(tmp_path))


def test_model_without_classification_head_is_rejected(model_directory: str) -> None:
    with pytest.raises(EncoderError, match="not a trained token-classification model"):
        load_ner_tagger(f"{model_directory}/headless")
