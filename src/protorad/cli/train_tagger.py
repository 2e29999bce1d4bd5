"""`protorad train-tagger`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from protorad.cli.console import display_progress, print_message
from protorad_schemas.training_config import TaggerTrainingConfig as Config


def train_tagger(
    out: Annotated[Path, Option(metavar="DIR", help="A new directory.")],
    backbone: Annotated[str, Option(help="A model name or directory.")] = Config.backbone,
    steps: Annotated[int, Option(help="Gradient steps, of 32 sentences each.")] = Config.steps,
    learning_rate: Annotated[float, Option(help="Use 5e-5 for BERT-base.")] = Config.learning_rate,
    seed: Annotated[int, Option(help="Seeds the sentences and the weights.")] = Config.seed,
) -> None:
    """Train a model that tags spinal levels and knee structures, to replace the rules."""
    config = Config(backbone, steps, learning_rate, seed)
    with display_progress("Preparing the sentences and the model") as update_progress:
        from protorad_tasks.artifacts.encoder_training import train_and_save_tagger
        from protorad_tasks.progress import progress_callback

        progress_callback.set(update_progress)
        f1 = train_and_save_tagger(out, config)
    print_message(f"F1 on held-out sentences of the corpus: {f1:.3f}")
    print_message(f"Set `tagger: {out.resolve()}` in protorad.yaml; refit spine and knee findings.")
