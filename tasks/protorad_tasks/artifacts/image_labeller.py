"""Load an image model and its calibration examples, and build an `ImageLabeller`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from protorad_schemas.errors import InputError
from protorad_schemas.finding import Finding
from protorad_schemas.images import ImageSettings
from protorad_storage.image_files import open_local_image
from protorad_storage.workspace import Workspace
from protorad_tasks.artifacts.image_model import load_image_model
from protorad_tasks.artifacts.report_labeller import (
    load_report_labeller,
    resolve_findings,
    resolve_source,
)
from protorad_tasks.classification.examples import raise_for_row_problems
from protorad_tasks.images.calibration import list_uncaptioned_classes, require_captions
from protorad_tasks.images.dual_encoder import ImageModel
from protorad_tasks.images.image_reader import encode_image_rows
from protorad_tasks.images.labelling import ImageLabeller
from protorad_tasks.images.pairs import flag_problem
from protorad_tasks.ingestion.images import load_pairs


def load_image_labeller(
    workspace: Workspace | None, loaded_findings: Sequence[Finding] = (), **overrides: Any
) -> ImageLabeller:
    """Use the workspace's `images` settings, updated with the `overrides` that are not None.

    The findings are `loaded_findings`, else those of the settings, else every fitted finding that
    has captions.
    """
    settings = _resolve_settings(workspace, overrides)
    report_labeller = load_report_labeller(workspace)
    live_models = report_labeller.live_models
    findings = (
        loaded_findings
        or resolve_findings(settings.findings, live_models, workspace)
        or [m.finding for m in live_models.values() if not list_uncaptioned_classes(m.finding)]
    )
    if not findings:
        raise InputError("No findings. Pass --finding, or set `images.findings` in protorad.yaml.")
    for finding in findings:
        require_captions(finding)
    model = load_image_model(resolve_source(settings.model, workspace))
    examples = None
    if settings.examples:
        path = Path(resolve_source(settings.examples, workspace))
        examples = _load_examples(path, model, workspace)
    return ImageLabeller(model, findings, settings, report_labeller, examples)


def _resolve_settings(workspace: Workspace | None, overrides: dict[str, Any]) -> ImageSettings:
    configured = workspace.settings.images if workspace else None
    fields = configured.model_dump() if configured else {}
    fields |= {name: value for name, value in overrides.items() if value is not None}
    if "model" not in fields:
        raise InputError("No image model. Pass --model, or set `images.model` in protorad.yaml.")
    return ImageSettings.from_dict(fields, "An argument")


def _load_examples(path: Path, model: ImageModel, workspace: Workspace | None) -> pl.DataFrame:
    rows = load_pairs(path, "examples", model.training_config.sections, workspace)
    is_unlabelled = pl.col("label").is_null() & pl.col("report").is_null()
    rows = flag_problem(rows, is_unlabelled, "both `label` and `text` are empty")
    rows = encode_image_rows(rows, partial(open_local_image, path.parent), model.encoder)
    raise_for_row_problems(rows)
    return rows
