"""Token classification, for the de-identification tagger and the segment tagger."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from protorad_schemas.errors import EncoderError
from protorad_tasks.embedding.batching import bucket_by_length, pad_token_ids
from protorad_tasks.embedding.pretrained import hash_weights, load_backbone

_MAX_WINDOW_LENGTH = 128  # tokens; longer sentences use windows that overlap by a quarter
_WIDTH_MULTIPLE = 8
_BATCH_SIZE = 32


class TaggedSpan(NamedTuple):
    start: int
    end: int
    label: str


class TokenClassifier:
    def __init__(self, tokenizer: Any, model: Any) -> None:
        self._tokenizer = tokenizer
        self._model = model
        self.labels: dict[int, str] = model.config.id2label
        positions = getattr(model.config, "max_position_embeddings", None) or _MAX_WINDOW_LENGTH + 2
        self._window_length = min(_MAX_WINDOW_LENGTH, positions - 2, tokenizer.model_max_length)

    def classify_tokens(self, sentences: Sequence[str]) -> list[list[TaggedSpan]]:
        """Return each sentence's tokens in order. A token in two windows appears twice."""
        if not sentences:
            return []
        windows = self._tokenizer(
            list(sentences),
            truncation=True,
            max_length=self._window_length,
            stride=self._window_length // 4,
            return_overflowing_tokens=True,
            return_offsets_mapping=True,
        )
        sentence_tags: list[list[TaggedSpan]] = [[] for _ in sentences]
        for index, labels in self._predict_labels(windows["input_ids"]):
            tokens = zip(windows["offset_mapping"][index], labels, strict=False)
            sentence_tags[windows["overflow_to_sample_mapping"][index]] += [
                TaggedSpan(start, end, self.labels[i]) for (start, end), i in tokens if end > start
            ]
        return [sorted(tags) for tags in sentence_tags]

    def compute_digest(self) -> str:
        """Hash the weights, vocabulary and labels. The model's path does not affect the result."""
        metadata = json.dumps([sorted(self.labels.items()), sorted(self._tokenizer.vocab.items())])
        hashes = hash_weights(self._model.parameters(), metadata.encode())
        return hashlib.sha256(hashes).hexdigest()[:16]

    def _predict_labels(self, windows: Sequence[list[int]]) -> Iterator[tuple[int, list[int]]]:
        """Yield each window's index and label IDs, including those of its padding."""
        import torch

        widths = [min(len(w) + -len(w) % _WIDTH_MULTIPLE, self._window_length) for w in windows]
        pad_token_id = self._tokenizer.pad_token_id or 0
        indices = range(len(windows))
        for batch in bucket_by_length(indices, widths.__getitem__, lambda _: _BATCH_SIZE):
            arrays = pad_token_ids([windows[i] for i in batch], widths[batch[0]], pad_token_id)
            token_ids, mask = map(torch.from_numpy, arrays)
            with torch.inference_mode():
                logits = self._model(input_ids=token_ids, attention_mask=mask.long()).logits
            yield from zip(batch, logits.argmax(-1).tolist(), strict=True)


def load_token_classifier(name: str, *, setting: str, remedy: str) -> TokenClassifier:
    """Load the model that `setting` names. `remedy` tells the user how to get a suitable one."""
    try:
        model, tokenizer, missing_keys = load_backbone(name, "AutoModelForTokenClassification")
    except Exception as error:  # the hub, the file system and each architecture raise other types
        raise EncoderError(
            f"The model '{name}' in the setting {setting} cannot be loaded "
            f"({type(error).__name__}). Check its name or directory and the network, or remove the "
            "setting to use only the rules."
        ) from None
    if missing_keys or not tokenizer.is_fast:
        raise EncoderError(
            f"The model '{name}' in the setting {setting} is not a trained "
            f"token-classification model with a fast tokenizer. {remedy}"
        )
    return TokenClassifier(tokenizer, model.eval())
