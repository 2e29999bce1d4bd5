"""The Prefect task of the sentences stage."""

from protorad_tasks.redacted_task import stage_task
from protorad_tasks.sentences import splitting

split_sentences = stage_task("sentences")(splitting.split_sentences)
