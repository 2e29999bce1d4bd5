"""The gates as Prefect tasks."""

from protorad_tasks.redacted_task import stage_task
from protorad_tasks.validation import gates

validate_reports = stage_task("gate: reports")(gates.validate_reports)
validate_sentences = stage_task("gate: sentences")(gates.validate_sentences)
validate_routes = stage_task("gate: routes")(gates.validate_routes)
validate_segments = stage_task("gate: segments")(gates.validate_segments)
validate_embeddings = stage_task("gate: embeddings")(gates.validate_embeddings)
validate_scores = stage_task("gate: scores")(gates.validate_scores)
validate_ood_scores = stage_task("gate: OOD")(gates.validate_ood_scores)
validate_labels = stage_task("gate: labels")(gates.validate_labels)
validate_published_labels = stage_task("gate: published labels")(gates.validate_published_labels)
validate_image_labels = stage_task("gate: image labels")(gates.validate_image_labels)
