"""Check a finding's captions against a table of reports, the lake, or an image model."""

from pathlib import Path

import polars as pl

from protorad.services.lake_sentences import sample_lake_sentences
from protorad_schemas.errors import InputError
from protorad_schemas.finding import Finding
from protorad_schemas.image_training import VALIDATION
from protorad_schemas.settings import Settings
from protorad_schemas.tables import MAX_REPORT_LENGTH
from protorad_storage.object_store import ObjectStore
from protorad_storage.workspace import Workspace
from protorad_tasks.artifacts.report_labeller import (
    load_report_labeller,
    resolve_findings,
    resolve_source,
)
from protorad_tasks.deidentification.stage import deidentify_text_column
from protorad_tasks.images.calibration import require_captions
from protorad_tasks.images.caption_check import (
    MAX_SENTENCE_COUNT,
    CaptionCheck,
    ReferenceCorpus,
    add_roc_curves,
    get_class_captions,
    sample_distinct_sentences,
    score_captions,
)
from protorad_tasks.images.report_labels import ReportLabeller
from protorad_tasks.ingestion.local_table import read_local_table
from protorad_tasks.ingestion.readers.columns import REPORT_COLUMNS, ColumnSpec
from protorad_tasks.ingestion.rows import normalize_rows
from protorad_tasks.sentences.splitting import split_sentences

TEXT_COLUMNS = ColumnSpec(("text",), tuple(n for n in REPORT_COLUMNS.names if n != "text"))
_MAX_REPORT_COUNT = 20_000


def check_finding_captions(
    finding: Finding | str,
    workspace: Workspace | None,
    *,
    reports: Path | pl.DataFrame | None,
    model: str | None,
    alpha: float,
    neighbours: int | None,
) -> CaptionCheck:
    """Without `reports` or `model`, use the lake's sentences and the finding's examples."""
    if not 0 < alpha < 1:
        raise InputError(f"`alpha` must be between 0 and 1, not {alpha}.")
    if neighbours is not None and neighbours < 1:
        raise InputError(f"`neighbours` must be at least 1, not {neighbours}.")
    if model and reports is not None:
        raise InputError("Pass `reports` or `model`, not both: a model uses its training texts.")
    labeller = load_report_labeller(workspace)
    if isinstance(finding, str):
        (finding,) = resolve_findings([finding], labeller.live_models, workspace)
    get_class_captions(finding)  # fails before a model is loaded
    if model:
        source = resolve_source(model, workspace)
        return _check_with_image_model(finding, source, labeller, alpha, neighbours)
    sentences = []
    if reports is not None:
        sentences = _sample_report_sentences(reports, workspace)
    elif workspace:
        sentences = sample_lake_sentences(workspace, finding, MAX_SENTENCE_COUNT)
        if live_model := labeller.live_models.get(finding.name):
            sentences = sample_distinct_sentences(split_sentences(live_model.examples), sentences)
    if len(sentences) < 2:
        raise InputError(
            f"There are too few reports to check the captions ({len(sentences)} distinct "
            "sentences). Pass a table with --reports, or run `protorad nightly` in a workspace."
        )
    corpus = ReferenceCorpus.from_sentences(sentences, labeller.load_encoder(), neighbours)
    return score_captions(finding, corpus, alpha)


def save_caption_page(check: CaptionCheck, path: Path, workspace: Workspace | None) -> None:
    from protorad_tasks.images.caption_page import render_caption_page  # imports matplotlib

    if workspace:  # the lake must contain only files that `erase` tracks
        workspace.check_output_path(path, has_identifiers=True, parameter="--page")
    ObjectStore(str(path.parent)).write_bytes(path.name, render_caption_page(check).encode())


def _sample_report_sentences(rows: Path | pl.DataFrame, workspace: Workspace | None) -> list[str]:
    if isinstance(rows, Path):
        rows = read_local_table(rows, TEXT_COLUMNS, "reports")
    rows = normalize_rows(rows).filter(pl.col("text").str.len_chars() <= MAX_REPORT_LENGTH)
    rows = rows.sample(min(rows.height, _MAX_REPORT_COUNT), seed=0)
    settings = workspace.settings if workspace else Settings()
    rows = deidentify_text_column(rows, settings.deidentification).filter(~pl.col("residual_phi"))
    return sample_distinct_sentences(split_sentences(rows))


def _check_with_image_model(
    finding: Finding, source: str, labeller: ReportLabeller, alpha: float, neighbours: int | None
) -> CaptionCheck:
    from protorad_tasks.artifacts.image_model import load_image_model  # imports transformers

    model = load_image_model(source)
    if model.pairs.is_empty():
        raise InputError(
            f"The model {source} has no training texts, so s_T is undefined. Add your pairs: "
            "protorad captions train PAIRS --start-from MODEL --epochs 0 --out DIR"
        )
    require_captions(finding)
    # Images are never scored against the negative class, so its captions are omitted.
    classes = finding.classes | {finding.when_unmentioned: ()}
    corpus = ReferenceCorpus.from_image_model(model, neighbours)
    check = score_captions(finding.model_copy(update={"classes": classes}), corpus, alpha)
    # Selecting captions on the calibration split would invalidate the guarantee.
    pairs = model.pairs.filter(part=VALIDATION)
    labels = labeller.label_pairs(pairs, [finding]).to_series()
    return add_roc_curves(check, pairs["image_vector"], labels)
