"""Label image vectors with each finding's calibrated captions."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import polars as pl

from protorad_schemas.finding import Finding
from protorad_schemas.image_training import CALIBRATION, TEST, TRAIN, VALIDATION
from protorad_schemas.images import ImageSettings
from protorad_schemas.tables import IMAGE_LABELS
from protorad_tasks.classification.examples import normalize_labels, select_finding_rows
from protorad_tasks.images.calibration import (
    calibrate_captions,
    describe_guarantee,
    describe_test_rates,
)
from protorad_tasks.images.pairs import add_text_vectors
from protorad_tasks.images.report_labels import ReportLabeller
from protorad_tasks.images.zero_shot import stack_vectors
from protorad_tasks.progress import report_progress
from protorad_tasks.routing.routes import select_routed_report_ids

if TYPE_CHECKING:
    from protorad_tasks.images.dual_encoder import ImageModel


class ImageLabeller:
    """An image model, with a calibrated zero-shot classifier for each finding."""

    def __init__(
        self,
        model: ImageModel,
        findings: Sequence[Finding],
        settings: ImageSettings,
        report_labeller: ReportLabeller,
        examples: pl.DataFrame | None,
    ) -> None:
        """Calibrate on the encoded `examples` or, without them, on the calibration split."""
        self.model = model
        self._report_labeller = report_labeller
        self._excluded_count = 0
        if examples is None:
            null = pl.lit(None, pl.String)
            sample = model.pairs.filter(part=CALIBRATION).with_columns(label=null, finding=null)
        else:
            sample = add_text_vectors(_drop_training_patients(examples, model), model.encoder)
            self._excluded_count = examples.join(sample, on="digest", how="anti").height
        self._samples = [normalize_labels(select_finding_rows(sample, f), f) for f in findings]
        report_progress("captions", "calibrating")
        self.classifiers = [
            calibrate_captions(finding, model.encoder, finding_sample, report_labeller, settings)
            for finding, finding_sample in zip(findings, self._samples, strict=True)
        ]

    def describe_calibration(self) -> Iterator[str]:
        """Yield each finding's guarantee, and its TPR and FPR on the test split."""
        if self._excluded_count:
            yield f"Examples excluded as training data of the model: {self._excluded_count:,}."
        test_pairs = self.model.pairs.filter(part=TEST)
        for classifier, sample in zip(self.classifiers, self._samples, strict=True):
            guarantee = describe_guarantee(classifier, sample, self._report_labeller)
            rates = describe_test_rates(classifier, test_pairs, self._report_labeller)
            yield " ".join([f"{classifier.finding.name}:", *guarantee, *rates])

    def label_rows(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Return IMAGE_LABELS for the rows that have a `report_id` and an `image_vector`."""
        rows = rows.drop_nulls("image_vector")
        if rows.is_empty():
            return IMAGE_LABELS.from_rows()
        vectors = stack_vectors(rows["image_vector"])
        return pl.concat(c.label_vectors(vectors, rows["report_id"]) for c in self.classifiers)


def label_routed_images(
    vectors: pl.DataFrame, routes: pl.DataFrame, labeller: ImageLabeller
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return IMAGE_LABELS and their expected keys. An unknown body part matches every finding."""
    unknown_body_part_ids = routes.filter(pl.col("body_parts").list.len() == 0)["report_id"]
    expected_keys = pl.concat(
        pl.concat([select_routed_report_ids(classifier.finding, routes), unknown_body_part_ids])
        .to_frame()
        .join(vectors, on="report_id", how="semi")
        .with_columns(finding=pl.lit(classifier.finding.name))
        for classifier in labeller.classifiers
    )
    labels = labeller.label_rows(vectors).join(expected_keys, on=IMAGE_LABELS.key, how="semi")
    return labels, expected_keys


def _drop_training_patients(examples: pl.DataFrame, model: ImageModel) -> pl.DataFrame:
    """Their scores are optimistic, so they would make the threshold too strict."""
    digests = model.pairs.filter(pl.col("part").is_in([TRAIN, VALIDATION]))["digest"]
    held_out = examples.filter(~pl.col("digest").is_in(digests.implode()).any().over("person"))
    return held_out.unique(["digest", "finding"], keep="first", maintain_order=True)
