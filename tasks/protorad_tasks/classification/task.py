"""The Prefect tasks that classify segments."""

from protorad_tasks.classification import stage
from protorad_tasks.redacted_task import stage_task

build_bags = stage_task("bags")(stage.build_bags)
score_segments = stage_task("score")(stage.score_segments)
score_ood = stage_task("OOD")(stage.score_ood)
calibrate_labels = stage_task("calibrate")(stage.calibrate_labels)
