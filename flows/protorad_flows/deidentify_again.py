"""The nightly flow's optional first step: de-identify and label every stored report again."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence

import polars as pl

from protorad_flows.executor import ShardExecutor
from protorad_flows.run_context import RunContext, ShardRequest
from protorad_schemas.manifest import Shard
from protorad_schemas.summary import DeidentificationCounts
from protorad_tasks.ingestion import task as ingestion
from protorad_tasks.ingestion.originals import OriginalReader
from protorad_tasks.progress import InstitutionTracker
from protorad_tasks.publishing import task as publishing
from protorad_tasks.publishing.shards import ShardResult
from protorad_tasks.publishing.text_copies import load_copies
from protorad_tasks.redacted_task import redacted_task

type _ShardTask = Callable[[ShardRequest, RunContext], ShardResult]


def deidentify_lake(
    trackers: Sequence[InstitutionTracker],
    executor: ShardExecutor,
    run: RunContext,
    process_shard: _ShardTask,
) -> None:
    replacements: list[pl.DataFrame] = []
    for tracker in trackers:  # one at a time, because institutions share the files of reviews
        [result] = executor.map_institutions(deidentify_institution, [tracker], run, process_shard)
        replacements += result or []
    failed = [tracker.institution for tracker in trackers if tracker.outcome.failure]
    publishing.update_remaining_copies(run.workspace, replacements, failed)


@redacted_task("de-identify again", retry=True, task_run_name="de-identify {tracker.institution}")
def deidentify_institution(
    tracker: InstitutionTracker, executor: ShardExecutor, run: RunContext, process_shard: _ShardTask
) -> list[pl.DataFrame]:
    """Replace every shard, delete the old files, and return the replacements for the models."""
    institution, workspace = tracker.institution, run.workspace
    commit_log = workspace.open_commit_log(institution)
    if not commit_log.state.commits:
        return []
    shards = commit_log.list_shards()
    superseded_by_shard = commit_log.read_superseded_ids()
    reader = OriginalReader(workspace, commit_log)
    copies = load_copies(workspace)
    replacements = []
    # A retry processes every report again, except those that an earlier attempt quarantined.
    quarantined_count = (tracker.outcome.deidentified_again or DeidentificationCounts()).quarantined
    counts = DeidentificationCounts(reports=quarantined_count, quarantined=quarantined_count)
    tracker.outcome.deidentified_again = counts

    def submit_shards() -> Iterator[tuple[Shard, pl.DataFrame, Callable[[], ShardResult]]]:
        for shard in shards:
            rows = ingestion.read_original_rows(reader, shard, superseded_by_shard[shard.number])
            if rows.is_empty():
                yield shard, rows, lambda: ShardResult(Shard())
                continue
            findings = list(run.model_versions)
            request = ShardRequest(institution, rows, findings, [shard], (run.id, shard))
            yield shard, rows, executor.submit(process_shard, request=request, run=run)

    with tracker.activate():
        tracker.reset_progress(sum(shard.reports for shard in shards))
        executor.start_workers(tracker.total_count)
        for shard, rows, wait_for_result in executor.prefetch(submit_shards(), deque()):
            result = wait_for_result()
            tracker.add_seconds(result.stage_seconds)
            replacements.append(
                publishing.update_shard_copies(copies, rows, result.shard, institution, workspace)
            )
            publishing.commit_replacement(result, shard, commit_log, reader, run.id)
            counts.reports += rows.height
            counts.without_original += rows.filter(has_original=False).height
            counts.quarantined += result.rejected.height
            tracker.done_count += shard.reports
        publishing.delete_unreferenced_files(commit_log)
        commit_log.save_checkpoint()
    return replacements
