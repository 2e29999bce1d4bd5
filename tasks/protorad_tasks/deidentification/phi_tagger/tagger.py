"""Run the shipped network, which gives each token its probability of being an identifier."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch.nn import functional

from protorad_tasks.deidentification.phi_tagger.decoding import IDENTIFIER_TYPES, TaggedText
from protorad_tasks.deidentification.phi_tagger.features import TOKEN_PATTERN, Featurizer
from protorad_tasks.deidentification.phi_tagger.network import PADDING_LENGTH, ConvolutionalNetwork

CLASS_COUNT = len(IDENTIFIER_TYPES) + 1
MODEL_DIRECTORY = Path(__file__).parent / "model"
WEIGHTS_FILE = "weights.safetensors"
WORD_PIECES_FILE = "word_pieces.txt"
# On a CPU, a batch's activations should fit in the core's cache.
_TOKENS_PER_BATCH = {"cpu": 1024, "cuda": 262_144}
_PADDING = [""] * PADDING_LENGTH


def pack_tokens(
    token_lists: Iterable[list[str]], featurizer: Featurizer
) -> tuple[torch.Tensor, torch.Tensor]:
    """Concatenate texts with padding. Return the distinct tokens' features, and an index per row.

    Index 0 is the padding.
    """
    tokens = list(chain.from_iterable(tokens + _PADDING for tokens in token_lists))
    distinct_tokens = dict.fromkeys(["", *tokens])
    indices = dict(zip(distinct_tokens, range(len(distinct_tokens)), strict=True))
    rows = list(map(featurizer.get_features, list(indices)[1:] or ["."]))
    features = np.fromiter(chain(rows[0], *rows), np.int64).reshape(len(rows) + 1, -1)
    row_indices = np.fromiter(map(indices.__getitem__, tokens), np.int64)
    return torch.from_numpy(features), torch.from_numpy(row_indices)


class PhiTagger:
    def __init__(self, directory: Path) -> None:
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        weights = load_file(directory / WEIGHTS_FILE)
        word_pieces = (directory / WORD_PIECES_FILE).read_text("utf-8").split()
        lexicon = zip(
            weights.pop("word_hashes").tolist(), weights.pop("word_classes").tolist(), strict=True
        )
        self._featurizer = Featurizer(
            {piece: index for index, piece in enumerate(word_pieces)}, dict(lexicon)
        )
        self._embeddings = (weights.pop("embeddings") * weights.pop("embedding_scales")).to(
            self._device
        )
        self._network = ConvolutionalNetwork(self._embeddings.shape[1], CLASS_COUNT)
        self._network.load_state_dict(weights)
        self._network.to(self._device)

    def tag_texts(self, texts: Iterable[str]) -> Iterator[TaggedText]:
        """Tag normalized texts, in order."""
        batch: list[list[str]] = []
        token_count = 0
        for text in texts:
            batch.append(TOKEN_PATTERN.findall(text))
            token_count += len(batch[-1]) + PADDING_LENGTH
            if token_count >= _TOKENS_PER_BATCH[self._device]:
                yield from self._tag_batch(batch)
                batch = []
                token_count = 0
        if batch:
            yield from self._tag_batch(batch)

    @torch.inference_mode()
    def _tag_batch(self, token_lists: Sequence[list[str]]) -> list[TaggedText]:
        features, indices = (t.to(self._device) for t in pack_tokens(token_lists, self._featurizer))
        embeddings = functional.embedding_bag(features, self._embeddings, mode="sum")
        logits = self._network(embeddings.index_select(0, indices), indices[:, None] > 0).cpu()
        probabilities = 1 - logits.softmax(1)[:, 0].numpy()
        types = logits[:, 1:].numpy().argmax(1)
        results = []
        start = 0
        for tokens in token_lists:
            end = start + len(tokens)
            results.append(TaggedText(tokens, probabilities[start:end], types[start:end]))
            start = end + PADDING_LENGTH
        return results


@cache
def load_phi_tagger() -> PhiTagger:
    return PhiTagger(MODEL_DIRECTORY)
