"""The `images` settings, and the metadata and pairs table stored with an image-text model."""

import polars as pl
from pydantic import ConfigDict, Field

from protorad_schemas.config import ConfigModel
from protorad_schemas.finding import Phrases
from protorad_schemas.image_training import (
    DEFAULT_ALPHA,
    SPLITS,
    ImageCalibrationMethod,
    ImageTrainingConfig,
)
from protorad_schemas.stored import StoredDocument
from protorad_schemas.table_schema import Column, TableSchema

IMAGE_MODEL_FORMAT = 1


class ImageSettings(ConfigModel):
    model: str  # a directory from `captions train`, or a CLIP-style model's name or directory
    findings: Phrases = ()  # default: every fitted finding that has captions
    alpha: float = Field(default=DEFAULT_ALPHA, gt=0, lt=1)
    calibration: ImageCalibrationMethod = "positives"
    examples: str | None = None  # a table of calibration images; default: the model's pairs


class ImagePreprocessing(StoredDocument):
    """The input size and channel normalization of a vision encoder. Defaults are ImageNet's."""

    size: int
    mean: list[float] = [0.485, 0.456, 0.406]
    std: list[float] = [0.229, 0.224, 0.225]


class ImageModelMetadata(StoredDocument):
    # The aliases are the stored keys of format 1.
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    format: int = IMAGE_MODEL_FORMAT
    training_config: ImageTrainingConfig = Field(alias="recipe")
    preprocessing: ImagePreprocessing = Field(alias="look")
    losses: list[float]  # validation loss before training, and after each epoch


_VECTOR = Column(pl.List(pl.Float32), nullable=True)
PAIRS = TableSchema(
    "pairs",
    ("row",),
    {
        "row": Column(pl.Int64),  # the row number in the input table
        "part": Column(allowed_values=SPLITS),
        "person": Column(pl.Int64),  # a patient index; a row without a patient ID gets a new one
        # The keys that `erase` matches, set only in a workspace. The last two are pseudonyms.
        **dict.fromkeys(("institution", "patient", "report_id"), Column(nullable=True)),
        "digest": Column(),  # of the pixels; detects images that were used in training
        "report": Column(nullable=True),  # de-identified
        "sentences": Column(pl.List(pl.String)),  # the input of the text encoder
        "text_vector": _VECTOR,
        "image_vector": _VECTOR,
    },
)
