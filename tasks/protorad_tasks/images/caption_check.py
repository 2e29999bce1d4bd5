"""Score a finding's captions against a corpus: s_T, a verdict and the most similar sentences."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self
from zlib import crc32

import numpy as np
import polars as pl

from protorad_schemas.encoder import Passage
from protorad_schemas.errors import InputError
from protorad_schemas.finding import Finding
from protorad_schemas.image_training import CALIBRATION, TRAIN
from protorad_schemas.tables import OBSERVATION_SECTIONS
from protorad_tasks.classification.conformal import compute_min_sample_size
from protorad_tasks.classification.neighbors import find_nearest_neighbors
from protorad_tasks.images.caption_scores import CaptionScorer
from protorad_tasks.images.zero_shot import (
    compute_image_scores,
    compute_query_vector,
    stack_vectors,
)

if TYPE_CHECKING:
    from protorad_tasks.embedding.encoder import Encoder
    from protorad_tasks.images.dual_encoder import ImageModel

OUTLIER_VERDICT = "outlier"
UNDETERMINED_VERDICT = "too few texts"
MAX_SENTENCE_COUNT = 25_000  # the corpus size at which k reaches its maximum
_SIMILAR_SENTENCE_COUNT = 3
_CANDIDATE_COUNT = 30

type EncodeTexts = Callable[[Sequence[str]], np.ndarray]


@dataclass(frozen=True)
class ReferenceCorpus:
    texts: list[list[str]]  # each text as its sentences
    scorer: CaptionScorer
    encode_texts: EncodeTexts
    rerankers: tuple[EncodeTexts, ...] = ()  # additional encoders that rank similar sentences

    @classmethod
    def from_sentences(cls, sentences: list[str], encoder: Encoder, k: int | None = None) -> Self:
        def encode_with_adapter(texts: Sequence[str]) -> np.ndarray:
            return encoder.encode([Passage(text) for text in texts])

        # The adapter discards a text's topic, and the base model is insensitive to negation.
        encode_texts = encoder.encode_with_base_model
        scorer = CaptionScorer.from_vectors(encode_texts(sentences), k=k)
        return cls([[text] for text in sentences], scorer, encode_texts, (encode_with_adapter,))

    @classmethod
    def from_image_model(cls, model: ImageModel, k: int | None = None) -> Self:
        """Use whole texts or single sentences, whichever the model was mostly trained on."""
        encode_texts = model.encoder.encode_texts
        training_pairs = model.pairs.filter(part=TRAIN)
        if model.training_config.single_sentences > 0.5:
            rows = training_pairs.select(text=pl.col("sentences").explode(), section=pl.lit("body"))
            sentences = sample_distinct_sentences(rows)
            scorer = CaptionScorer.from_vectors(encode_texts(sentences), k=k)
            return cls([[text] for text in sentences], scorer, encode_texts)
        vectors = stack_vectors(training_pairs["text_vector"])
        held_out_vectors = stack_vectors(model.pairs.filter(part=CALIBRATION)["text_vector"])
        scorer = CaptionScorer.from_vectors(vectors, held_out_vectors, k)
        return cls(training_pairs["sentences"].to_list(), scorer, encode_texts)

    def find_similar_sentences(self, caption: str, vector: np.ndarray) -> list[str]:
        _, indices = find_nearest_neighbors(vector[None], self.scorer.vectors, _CANDIDATE_COUNT)
        candidates = list({s.casefold(): s for i in indices[0] for s in self.texts[i]}.values())
        encodings = (f([caption, *candidates]) for f in (self.encode_texts, *self.rerankers))
        similarity = sum(vectors[1:] @ vectors[0] for vectors in encodings)
        ranking = np.argsort(-similarity, kind="stable")
        return [candidates[index] for index in ranking[:_SIMILAR_SENTENCE_COUNT]]


@dataclass(frozen=True)
class CaptionCheck:
    finding: Finding
    alpha: float
    # Columns: class, caption, score, p_value, verdict, near_wordings. A null caption denotes the
    # mean of the class's captions, which is the query vector for images.
    captions: pl.DataFrame
    scorer: CaptionScorer
    query_vectors: np.ndarray  # one per row of `captions`
    # With an image model: the false and true positive rates, by row index.
    roc_curves: dict[int, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)


def score_captions(finding: Finding, corpus: ReferenceCorpus, alpha: float) -> CaptionCheck:
    rows: list[tuple[str, str | None, list[str]]] = []
    vectors: list[np.ndarray] = []
    for class_name, captions in get_class_captions(finding).items():
        caption_vectors = corpus.encode_texts(captions)
        for caption, vector in zip(captions, caption_vectors, strict=True):
            rows.append((class_name, caption, corpus.find_similar_sentences(caption, vector)))
            vectors.append(vector)
        if len(captions) > 1:
            rows.append((class_name, None, []))
            vectors.append(compute_query_vector(caption_vectors))
    queries = np.array(vectors)
    p_values = corpus.scorer.compute_p_values(queries)
    is_determined = len(corpus.scorer.held_out_scores) >= compute_min_sample_size(alpha)
    verdicts = np.where(p_values <= alpha, OUTLIER_VERDICT, "typical")
    schema = pl.Schema(
        [("class", pl.String()), ("caption", pl.String()), ("near_wordings", pl.List(str))]
    )
    table = pl.DataFrame(rows, schema, orient="row").select(
        "class",
        "caption",
        score=corpus.scorer.compute_scores(queries),
        p_value=p_values,
        verdict=verdicts if is_determined else pl.lit(UNDETERMINED_VERDICT),
        near_wordings="near_wordings",
    )
    return CaptionCheck(finding, alpha, table, corpus.scorer, queries)


def add_roc_curves(check: CaptionCheck, images: pl.Series, labels: pl.Series) -> CaptionCheck:
    """Add each caption's ROC curve and `auroc` for retrieving the image vectors of its class."""
    from sklearn.metrics import auc, roc_curve  # slow to import

    image_vectors = stack_vectors(images)
    curves = {}
    for index, class_name in enumerate(check.captions["class"]):
        y_true = (labels == class_name).to_numpy()
        if y_true.any() and not y_true.all():
            scores = compute_image_scores(image_vectors, check.query_vectors[index])
            curves[index] = roc_curve(y_true, -scores)[:2]
    aurocs = [auc(*curves[i]) if i in curves else None for i in range(check.captions.height)]
    captions = check.captions.clone().insert_column(-1, pl.Series("auroc", aurocs, pl.Float64))
    return replace(check, captions=captions, roc_curves=curves)


def get_class_captions(finding: Finding) -> dict[str, tuple[str, ...]]:
    """Return the classes that have captions, and raise if there are none."""
    if not any(finding.classes.values()):
        raise InputError(f"{finding.name} has no captions. Add some under `classes`.")
    return {name: captions for name, captions in finding.classes.items() if captions}


def sample_distinct_sentences(
    sentences: pl.DataFrame, initial: Sequence[str] = (), max_count: int = MAX_SENTENCE_COUNT
) -> list[str]:
    """Sample from `initial` and the observation sections, ignoring case.

    Duplicates are dropped, because a boilerplate sentence would fill its 500 neighbours with
    copies. Selection is by hash, so a sample can be accumulated shard by shard, in any order.
    """
    texts = sentences.filter(pl.col("section").is_in(OBSERVATION_SECTIONS))["text"].unique()
    text_by_key = {text.casefold(): text for text in sorted({*initial, *texts})}
    keys = sorted(text_by_key, key=lambda key: (crc32(key.encode()), key))
    return [text_by_key[key] for key in keys[:max_count]]
