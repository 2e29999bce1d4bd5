"""Sample the lake's sentences, as a reference corpus for captions."""

import polars as pl

from protorad_schemas.finding import Finding
from protorad_schemas.tables import ROUTES, SENTENCES
from protorad_storage.lake.snapshots import iter_shard_snapshots
from protorad_storage.workspace import Workspace
from protorad_tasks.images.caption_check import sample_distinct_sentences
from protorad_tasks.routing.routes import select_routed_report_ids


def sample_lake_sentences(workspace: Workspace, finding: Finding, max_count: int) -> list[str]:
    """Read the current reports routed to `finding`, until `max_count` sentences are collected."""
    sentences: list[str] = []
    for shard in iter_shard_snapshots(workspace):
        routed_ids = select_routed_report_ids(finding, shard.read_table(ROUTES))
        rows = shard.read_current_rows(SENTENCES).filter(
            pl.col("report_id").is_in(routed_ids.implode())
        )
        sentences = sample_distinct_sentences(rows, sentences, max_count)
        if len(sentences) == max_count:
            break
    return sentences
