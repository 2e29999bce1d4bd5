"""The README of a trained image-text model."""

from dataclasses import asdict

import polars as pl

from protorad_schemas.image_training import SPLITS
from protorad_schemas.images import ImageModelMetadata

_OVERRIDDEN_BY_START_FROM = ("text_backbone", "vision_backbone", "size", "dimension")


def count_split_sizes(pairs: pl.DataFrame) -> list[tuple[str, int, int]]:
    """Return each split's name, pair count and patient count."""
    patients = {split: pairs.filter(part=split)["person"] for split in SPLITS}
    return [(split, len(column), column.n_unique()) for split, column in patients.items()]


def render_image_model_card(metadata: ImageModelMetadata, pairs: pl.DataFrame) -> str:
    losses = metadata.losses
    options = asdict(metadata.training_config)
    if options["start_from"]:
        options |= dict.fromkeys(_OVERRIDDEN_BY_START_FROM)
    lines = [
        "# Image-text model\n",
        "Trained by `protorad captions train` with CLIP's contrastive loss, for "
        "`protorad captions label` and `protorad captions check`. Not for diagnostic use.\n",
        f"The initial validation loss was {losses[0]:.3f}. These are the weights after epoch "
        f"{losses.index(min(losses))}, with validation loss {min(losses):.3f}.\n",
        "| Split | Pairs | Patients |\n|---|---|---|",
        *("| {} | {:,} | {:,} |".format(*sizes) for sizes in count_split_sizes(pairs)),
        "\n| Setting | Value |\n|---|---|",
        *(f"| {name} | `{value}` |" for name, value in options.items() if value is not None),
        "\n`split.csv` gives the split of each row of the training table. `pairs.parquet` contains "
        "the de-identified reports, and a vector for each report and image. The vision encoder was "
        "trained on any text burnt into the images, so restrict access to this directory as you do "
        "to the images.\n",
    ]
    return "\n".join(lines)
