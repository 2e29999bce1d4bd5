"""Convert a table of images and reports to de-identified pairs, and split them by patient."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from protorad_schemas.errors import InputError
from protorad_schemas.image_training import SPLITS, ImageTrainingConfig, TextSections
from protorad_schemas.images import PAIRS
from protorad_schemas.settings import Settings
from protorad_schemas.tables import MAX_REPORT_LENGTH
from protorad_tasks.deidentification.stage import RESIDUAL_PHI_REASON, deidentify_text_column
from protorad_tasks.ingestion.readers.columns import ColumnSpec
from protorad_tasks.ingestion.rows import TEXT_TOO_LONG_PROBLEM, normalize_rows
from protorad_tasks.sentences.splitting import split_sentences

if TYPE_CHECKING:
    from protorad_tasks.images.dual_encoder import DualEncoder

PAIR_COLUMNS = ColumnSpec(
    ("image",),
    (
        *("text", "findings", "impression", "label", "finding"),
        *("institution", "report_id", "patient_id", "patient_name", "other_names", "other_ids"),
    ),
)
_MIN_SPLIT_PATIENT_COUNT = 2  # the contrastive loss needs two pairs


def prepare_pairs(rows: pl.DataFrame, sections: TextSections, settings: Settings) -> pl.DataFrame:
    """Add `person`, the de-identified `report`, and its `sentences` from `sections`."""
    # Image paths are not normalized, because they must match the file names exactly.
    rows = normalize_rows(rows).with_columns(rows["image"].str.strip_chars().replace("", None))
    text = pl.col("text")
    parts = (pl.lit(f"{name.upper()}: ") + pl.col(name) for name in ("findings", "impression"))
    fallback_text = pl.concat_str(parts, separator="\n", ignore_nulls=True)
    rows = rows.with_columns(pl.when(text.str.contains(r"\S")).then(text).otherwise(fallback_text))
    rows = flag_problem(rows, text.str.len_chars() > MAX_REPORT_LENGTH, TEXT_TOO_LONG_PROBLEM)
    valid_text = pl.when(pl.col("problem").is_null(), text.str.contains(r"\p{L}")).then(text)
    rows = pl.concat(
        deidentify_text_column(group, settings.get_deidentification_settings(institution))
        for (institution,), group in rows.with_columns(valid_text).group_by("institution")
    ).sort("row")
    rows = flag_problem(rows, pl.col("residual_phi"), RESIDUAL_PHI_REASON)
    patient_key = pl.coalesce(pl.format(f"{c} {{}}", c) for c in ("patient_id", "report_id", "row"))
    # `person` is the patient's first row number, because the rank of an ID would leak information.
    person = pl.col("row").min().over("institution", patient_key)
    rows = rows.with_columns(report=valid_text, person=person)
    rows = rows.join(_select_sentences(rows, sections), on="row", how="left", maintain_order="left")
    return rows.with_columns(pl.col("sentences").fill_null([]))


def flag_problem(rows: pl.DataFrame, condition: pl.Expr, problem: str) -> pl.DataFrame:
    """Set `problem` where `condition` holds, unless the row already has one."""
    return rows.with_columns(pl.coalesce("problem", pl.when(condition).then(pl.lit(problem))))


def split_by_patient(pairs: pl.DataFrame, config: ImageTrainingConfig) -> pl.DataFrame:
    """Add `part`, the name of the split. All pairs of a patient are in one split."""
    patients = pairs["person"].unique().sort().to_numpy()
    sizes = np.maximum(np.round(np.array(config.shares) * len(patients)), _MIN_SPLIT_PATIENT_COUNT)
    sizes[0] = len(patients) - sizes[1:].sum()
    if sizes[0] < _MIN_SPLIT_PATIENT_COUNT:
        raise InputError(
            f"The valid pairs come from {len(patients)} patients, but each of {', '.join(SPLITS)} "
            f"needs at least {_MIN_SPLIT_PATIENT_COUNT}. Add pairs."
        )
    # Not scikit-learn's GroupShuffleSplit: it is two-way, and its different assignment would
    # invalidate the fingerprints of existing checkpoints.
    shuffled = np.random.default_rng(config.seed).permutation(patients)
    splits = np.repeat(SPLITS, sizes.astype(int))
    return pairs.with_columns(part=pl.col("person").replace_strict(shuffled, splits.tolist()))


def join_sentences(pairs: pl.DataFrame) -> list[str]:
    return pairs["sentences"].list.join(" ").to_list()


def add_text_vectors(pairs: pl.DataFrame, encoder: DualEncoder) -> pl.DataFrame:
    nonempty = pairs.filter(pl.col("sentences").list.len() > 0)
    vectors = encoder.encode_texts(join_sentences(nonempty))
    return add_vectors(pairs, "text_vector", nonempty["row"], vectors)


def add_vectors(
    rows: pl.DataFrame, column: str, row_numbers: Iterable[int], vectors: np.ndarray
) -> pl.DataFrame:
    """Add `column`, which has `vectors` in the rows `row_numbers` and is null elsewhere."""
    frame = pl.DataFrame({"row": pl.Series(list(row_numbers), dtype=pl.Int64), column: vectors})
    frame = frame.cast({column: PAIRS.schema[column]})
    return rows.join(frame, on="row", how="left", maintain_order="left")


def _select_sentences(rows: pl.DataFrame, sections: TextSections) -> pl.DataFrame:
    """Omit a report that lacks one of `sections`, unless it has no section headings at all."""
    reports = rows.select(report_id=pl.col("row").cast(pl.String), text="report").drop_nulls()
    section = pl.col("section")

    def has_section(*names: str) -> pl.Expr:
        return section.is_in(names).any().over("report_id")

    is_selected = section.is_in(["impression", "addendum"]) & has_section("impression")
    if sections == "findings+impression":
        is_selected |= section.is_in(["findings", "body"])
        is_selected &= has_section("impression") & has_section("findings", "body")
    return (
        split_sentences(reports)
        .filter(is_selected | (~has_section("findings", "impression") & (section == "body")))
        .group_by(row=pl.col("report_id").cast(pl.Int64))
        .agg(sentences="text")
    )
