"""Zero-shot image labels: the image score s_I, and conformal prediction sets over captions."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from protorad_schemas.finding import Finding
from protorad_schemas.image_training import ImageCalibrationMethod
from protorad_schemas.tables import IMAGE_LABELS, NO_CALIBRATION
from protorad_tasks.classification.conformal import compute_min_sample_size
from protorad_tasks.classification.ood import compute_conformal_p_values


def compute_query_vector(caption_vectors: np.ndarray) -> np.ndarray:
    """Return the L2-normalized mean."""
    mean = caption_vectors.mean(0)
    return mean / np.linalg.norm(mean)


def compute_image_scores(image_vectors: np.ndarray, text_vectors: np.ndarray) -> np.ndarray:
    """Return s_I: each image's cosine distance to one text vector, or to its paired one."""
    cosine_similarity = (image_vectors.astype(np.float64) * text_vectors).sum(1)
    return (1 - cosine_similarity).clip(0, 2).round(5)  # rounded so that identical images tie


def stack_vectors(column: pl.Series) -> np.ndarray:
    return column.list.to_array(len(column[0])).to_numpy() if len(column) else np.empty((0, 1))


def select_one_per_patient(pairs: pl.DataFrame) -> pl.DataFrame:
    """A patient's images are correlated, so one is selected pseudo-randomly, by pixel digest."""
    return pairs.sort("digest").unique("person", keep="first", maintain_order=True)


def score_positives(positives: pl.DataFrame, query_vector: np.ndarray) -> np.ndarray:
    """Return the reference scores of the `positives` calibration."""
    image_vectors = stack_vectors(select_one_per_patient(positives)["image_vector"])
    return compute_image_scores(image_vectors, query_vector)


def score_pairs(pairs: pl.DataFrame) -> np.ndarray:
    """Return the reference scores of `mixed` and `pure`: s_I against the paired report."""
    pairs = pairs.drop_nulls("text_vector")
    return compute_image_scores(
        stack_vectors(pairs["image_vector"]), stack_vectors(pairs["text_vector"])
    )


@dataclass(frozen=True)
class ZeroShotClassifier:
    finding: Finding
    query_vectors: dict[str, np.ndarray]  # by class
    reference_scores: dict[str, np.ndarray]  # by class, except `when_unmentioned`
    method: ImageCalibrationMethod
    alpha: float

    @property
    def sample_size(self) -> int:
        """The number of reference scores of the smallest class."""
        return min(map(len, self.reference_scores.values()))

    @property
    def supports_alpha(self) -> bool:
        return self.sample_size >= compute_min_sample_size(self.alpha)

    @property
    def effective_alpha(self) -> float:
        """At least the smallest attainable p-value, below which every image would be admitted."""
        return self.alpha if self.supports_alpha else 1 / (1 + self.sample_size)

    def label_vectors(self, image_vectors: np.ndarray, report_ids: pl.Series) -> pl.DataFrame:
        """Return IMAGE_LABELS. The label is the nearest admitted class, or `when_unmentioned`."""
        classes = np.array(list(self.reference_scores))
        negative_class = self.finding.when_unmentioned
        scores = np.column_stack(
            [compute_image_scores(image_vectors, self.query_vectors[name]) for name in classes]
        )
        if self.sample_size:
            references = self.reference_scores.values()
            p_values = np.column_stack(
                [*map(compute_conformal_p_values, scores.T, references, strict=True)]
            )
            is_admitted = p_values > self.effective_alpha
        else:
            p_values = np.full_like(scores, np.nan)
            thresholds = compute_image_scores(image_vectors, self.query_vectors[negative_class])
            is_admitted = scores < thresholds[:, None]
        row_indices = np.arange(len(scores))
        class_indices = np.lexsort((scores, ~is_admitted))[:, 0]
        labels = report_ids.to_frame("report_id").with_columns(
            finding=pl.lit(self.finding.name),
            label=np.where(is_admitted.any(1), classes[class_indices], negative_class),
            score=scores[row_indices, class_indices],
            p_value=pl.Series(p_values[row_indices, class_indices], nan_to_null=True),
            admitted=pl.Series([classes[m].tolist() for m in is_admitted], dtype=pl.List(str)),
            alpha=pl.lit(self.effective_alpha if self.sample_size else None),
            calibration=pl.lit(self.method if self.sample_size else NO_CALIBRATION),
            guaranteed=self.supports_alpha and self.method == "positives",
        )
        return IMAGE_LABELS.conform_frame(labels)
