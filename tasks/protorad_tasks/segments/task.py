"""The Prefect task of the segments stage."""

from protorad_tasks.redacted_task import stage_task
from protorad_tasks.segments import grouping

group_segments = stage_task("segments")(grouping.group_segments)
