"""The reduced caption check that runs in every fit."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, compress
from typing import TYPE_CHECKING

import polars as pl

from protorad_schemas.finding import Finding
from protorad_schemas.image_training import DEFAULT_ALPHA
from protorad_schemas.model import Model
from protorad_tasks.classification.conformal import compute_min_sample_size
from protorad_tasks.images.caption_check import sample_distinct_sentences
from protorad_tasks.images.caption_scores import CaptionScorer
from protorad_tasks.sentences.splitting import split_sentences

if TYPE_CHECKING:
    from protorad_tasks.embedding.encoder import Encoder

MAX_FIT_SENTENCE_COUNT = 500  # bounds the time that the check adds to a fit
_MAX_REPORT_COUNT = 300
# Against a few near-identical examples, any other phrasing has a small p-value.
_MIN_OUTLIER_SCORE = 0.55


def flag_outlier_captions(
    model: Model, finding: Finding, encoder: Encoder, extra_sentences: Sequence[str] = ()
) -> Model:
    """Record the captions that are outliers among the examples' and the extra sentences."""
    captions = list(chain(*finding.classes.values()))
    if finding.name in Finding.list_built_in():  # built-in captions are known to work
        built_in_captions = set(chain(*Finding.load(finding.name).classes.values()))
        captions = [caption for caption in captions if caption not in built_in_captions]
    if not captions:
        return model
    reports = model.examples.select(pl.col("text").unique().sort()).head(_MAX_REPORT_COUNT)
    sentences = split_sentences(reports.with_columns(report_id="text"))
    texts = sample_distinct_sentences(sentences, extra_sentences, MAX_FIT_SENTENCE_COUNT)
    if len(texts) < compute_min_sample_size(DEFAULT_ALPHA):
        return model
    scorer = CaptionScorer.from_vectors(encoder.encode_with_base_model(texts))
    queries = encoder.encode_with_base_model(captions)
    is_outlier = scorer.compute_p_values(queries) <= DEFAULT_ALPHA
    is_outlier &= scorer.compute_scores(queries) >= _MIN_OUTLIER_SCORE
    update = {"outlying_captions": list(compress(captions, is_outlier))}
    return replace(model, metadata=model.metadata.model_copy(update=update))
