"""Train the identifier tagger: `python -m protorad_tasks.training.phi_tagger.trainer DIRECTORY`."""

import logging
import random
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
import typer
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional
from transformers import get_linear_schedule_with_warmup

from protorad_tasks.deidentification.phi_tagger import features as feature_layout
from protorad_tasks.deidentification.phi_tagger.features import (
    BUCKET_COUNT,
    TOKEN_PATTERN,
    Featurizer,
)
from protorad_tasks.deidentification.phi_tagger.network import PADDING_LENGTH, ConvolutionalNetwork
from protorad_tasks.deidentification.phi_tagger.tagger import (
    CLASS_COUNT,
    WEIGHTS_FILE,
    WORD_PIECES_FILE,
    pack_tokens,
)
from protorad_tasks.embedding.pretrained import load_backbone
from protorad_tasks.training.phi_tagger.augmentation import DocumentAugmenter
from protorad_tasks.training.phi_tagger.corpus import load_documents
from protorad_tasks.training.phi_tagger.vocabulary import build_lexicon, load_vocabulary

PRETRAINED_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
_TOKENS_PER_BATCH = 3000
_IGNORED_LABEL = -100
# How often a group of features is hidden, so that the network also learns from the others.
_FEATURE_DROPOUT = (
    (feature_layout.WORD_COLUMNS, 0.4),
    (feature_layout.AFFIX_COLUMNS, 0.3),
    (feature_layout.LEXICON_COLUMNS, 0.15),
    (feature_layout.WORD_PIECE_COLUMNS, 0.1),
)

logger = logging.getLogger(__name__)


class TrainableEmbeddings(nn.Module):
    """Learned hash buckets, and a learned projection of frozen pretrained word pieces."""

    def __init__(self, pretrained: Tensor, width: int) -> None:
        super().__init__()
        self.buckets = nn.Parameter(torch.zeros(BUCKET_COUNT + 1, width))
        self.pretrained = nn.Buffer((pretrained - pretrained.mean(0)) / pretrained.std())
        self.projection = nn.Sequential(
            nn.Dropout(0.1), nn.Linear(pretrained.shape[1], 256), nn.GELU(), nn.Linear(256, width)
        )

    def select_rows(self, rows: Tensor) -> Tensor:
        """Return the given rows of the embedding table. `rows` is sorted."""
        is_bucket = rows <= BUCKET_COUNT
        pieces = self.projection(self.pretrained[rows[~is_bucket] - BUCKET_COUNT - 1])
        return (
            torch.cat([self.buckets.index_select(0, rows[is_bucket]), pieces]) * (rows > 0)[:, None]
        )

    def forward(self, features: Tensor) -> Tensor:
        rows, indices = features.unique(return_inverse=True)
        return functional.embedding_bag(indices, self.select_rows(rows), mode="sum")


def iter_batches(
    samples: Iterator[tuple[str, bytes]], featurizer: Featurizer
) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Yield the distinct tokens' features, and each row's index into them and label."""
    while True:
        token_lists = []
        labels: list[int] = []
        while len(labels) < _TOKENS_PER_BATCH:
            text, character_labels = next(samples)
            tokens = TOKEN_PATTERN.findall(text)
            last_offsets = np.cumsum(list(map(len, tokens)), dtype=int) - 1
            labels += np.frombuffer(character_labels, np.uint8)[last_offsets].tolist()
            labels += [_IGNORED_LABEL] * PADDING_LENGTH
            token_lists.append(tokens)
        yield *pack_tokens(token_lists, featurizer), torch.tensor(labels)


def compute_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Weight whether a token is an identifier above which type it is."""
    is_token = labels != _IGNORED_LABEL
    identifier_logits = logits[:, 1:].logsumexp(1) - logits[:, 0]
    detection_loss = functional.binary_cross_entropy_with_logits(
        identifier_logits[is_token], (labels[is_token] > 0).float()
    )
    return detection_loss + 0.3 * functional.cross_entropy(logits, labels)


def train_tagger(
    output_directory: Path, steps: int = 11_000, width: int = 128, seed: int = 0
) -> None:
    """Train on the corpus, and write the weights and word pieces to OUTPUT_DIRECTORY."""
    torch.manual_seed(seed)
    vocabulary = load_vocabulary()
    lexicon = build_lexicon(vocabulary)
    backbone, tokenizer, _ = load_backbone(PRETRAINED_MODEL)
    all_pieces = tokenizer.get_vocab()
    pieces = sorted(p for p in all_pieces if p.removeprefix("##").isalpha() or p == "[UNK]")
    pretrained = backbone.get_input_embeddings().weight.detach()[[all_pieces[p] for p in pieces]]
    featurizer = Featurizer({piece: index for index, piece in enumerate(pieces)}, lexicon)
    samples = DocumentAugmenter(load_documents(), vocabulary, random.Random(seed)).iter_samples()

    embeddings = TrainableEmbeddings(pretrained, width)
    network = ConvolutionalNetwork(width, CLASS_COUNT)
    parameter_groups = [
        {"params": [embeddings.buckets], "lr": 1e-2},
        {"params": [*embeddings.projection.parameters(), *network.parameters()], "lr": 3e-3},
    ]
    optimizer = torch.optim.AdamW(parameter_groups, weight_decay=0.05, fused=True)
    scheduler = get_linear_schedule_with_warmup(optimizer, steps // 20, steps)
    losses = []
    for step, (features, indices, labels) in zip(
        range(1, steps + 1), iter_batches(samples, featurizer), strict=False
    ):
        for columns, rate in _FEATURE_DROPOUT:
            features[:, columns] *= torch.rand(len(features), 1) > rate
        states = functional.dropout(embeddings(features), 0.1).index_select(0, indices)
        loss = compute_loss(network(states, indices[:, None] > 0), labels)
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        scheduler.step()
        losses.append(loss.item())
        if step % 500 == 0:
            logger.info("Step %d of %d: loss %.4f", step, steps, np.mean(losses[-500:]))

    with torch.no_grad():
        table = embeddings.eval().select_rows(torch.arange(BUCKET_COUNT + 1 + len(pieces)))
    scales = table.abs().amax(1, keepdim=True).clamp(min=1e-8) / 127
    weights = network.state_dict() | {
        "embeddings": (table / scales).round().to(torch.int8),
        "embedding_scales": scales,
        "word_hashes": torch.tensor(list(lexicon), dtype=torch.uint32),
        "word_classes": torch.tensor(list(lexicon.values()), dtype=torch.int16),
    }
    output_directory.mkdir(parents=True, exist_ok=True)
    save_file(weights, output_directory / WEIGHTS_FILE)
    (output_directory / WORD_PIECES_FILE).write_text("\n".join(pieces) + "\n", "utf-8")


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s")
    logger.setLevel(logging.INFO)
    typer.run(train_tagger)
