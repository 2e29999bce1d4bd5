"""The meta-training flow."""

from prefect import flow

from protorad_schemas.training_config import TrainingConfig
from protorad_tasks.training.task import prepare_encoder_training, run_training_job


@flow(name="meta-train", persist_result=False)
def meta_train(
    out: str,
    sentences: str | None = None,
    corpus: bool = False,
    recipe: TrainingConfig | None = None,
    workspace: str | None = None,
) -> float:
    """Meta-train an encoder, and return its best validation accuracy.

    Args:
        out: The output directory. A run with the same parameters resumes from its checkpoint.
        sentences: The path of a table of labelled sentences.
        corpus: Whether to also train on the bundled corpus.
        recipe: The hyperparameters. The defaults are the paper's.
        workspace: The workspace whose de-identification settings, including the deny list, apply
            to `sentences`. Without it, the default settings apply.
    """
    config = recipe or TrainingConfig()
    job = prepare_encoder_training(sentences, out, config, workspace, corpus=corpus)
    return run_training_job(job)
