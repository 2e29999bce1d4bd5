"""A few-shot task, embedded once per encoder and classified by protorad's scorer."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from protorad import Finding
from protorad_schemas.model import Prototypes
from protorad_schemas.training_config import TRACE_WEIGHT, LossVariant
from protorad_storage.object_store import ObjectStore
from protorad_tasks.classification.bags import PassageBags
from protorad_tasks.classification.prototypes import fit_prototypes
from protorad_tasks.classification.scoring import compute_segment_distances
from protorad_tasks.embedding.loading import load_encoder
from protorad_tasks.embedding.stage import embed_segments

from benchmarks.paper.runs import get_cache_path, hash_key

# The learnt scorer, or the distance that a loss variant uses in training.
type Metric = LossVariant | Literal["learnt"]


@dataclass(frozen=True, repr=False)
class FewShotTask:
    finding: Finding
    rows: pl.DataFrame  # `passages`, `label`, and the columns that define the splits

    @cached_property
    def labels(self) -> np.ndarray:
        names = self.finding.class_names
        return self.rows["label"].replace_strict(names, range(len(names))).to_numpy()

    @property
    def negative_class_index(self) -> int:
        return self.finding.class_names.index(self.finding.when_unmentioned)

    def build_bags(self, embeddings: pl.DataFrame, metric: Metric) -> PassageBags:
        dimension = len(embeddings["vector"][0])
        return PassageBags.from_segments(self.rows, embeddings, dimension, _get_scorer(metric))

    def fit_support(self, bags: PassageBags, is_support: np.ndarray, metric: Metric) -> Prototypes:
        no_captions = [bags.vectors[:0]] * len(self.finding.classes)
        support_bags = bags.mask_segments(is_support)
        prototypes = fit_prototypes(
            support_bags, self.labels, no_captions, self.finding, _get_scorer(metric)
        )
        trace_weight = 1 if metric == "learnt" else TRACE_WEIGHT[metric]
        return replace(prototypes, offsets=trace_weight * prototypes.offsets)

    def predict_classes(
        self, bags: PassageBags, is_support: np.ndarray, metric: Metric
    ) -> np.ndarray:
        prototypes = self.fit_support(bags, is_support, metric)
        distances = compute_segment_distances(bags, prototypes, self.finding)
        return np.where(bags.has_passages, distances.argmin(1), self.negative_class_index)

    @cached_property
    def _digest(self) -> str:
        return hash_key(self.finding, self.rows.write_json())

    def __repr__(self) -> str:
        return self._digest  # part of the cache keys


def embed_tasks(tasks: Sequence[FewShotTask], encoder_name: str | None) -> pl.DataFrame:
    """Embed all passages. `encoder_name` is a name or directory, or None for the default."""
    encoder = load_encoder(encoder_name)
    passages = pl.concat(task.rows.select("passages") for task in tasks)
    path = get_cache_path("embeddings", encoder.identity.digest, passages.write_json())
    if not path.exists():
        buffer = io.BytesIO()
        embed_segments(passages, encoder).write_parquet(buffer)
        ObjectStore(str(path.parent)).write_bytes(path.name, buffer.getvalue())
    return pl.read_parquet(path)


def _get_scorer(metric: Metric) -> Literal["learnt", "paper"]:
    return "learnt" if metric == "learnt" else "paper"
