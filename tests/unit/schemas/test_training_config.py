import math

import pytest

from protorad_schemas.errors import InputError
from protorad_schemas.training_config import TaggerTrainingConfig, TrainingConfig


@pytest.mark.parametrize(
    ("config_class", "field_name", "value"),
    [
        (TrainingConfig, "ways", 1),
        (TrainingConfig, "epochs", 0),
        (TrainingConfig, "epochs", "3"),
        (TrainingConfig, "rank", -1),
        (TrainingConfig, "learning_rate", math.nan),
        (TrainingConfig, "dropout", 1),
        (TrainingConfig, "validation_share", 0),
        (TrainingConfig, "variant", "full"),
        (TaggerTrainingConfig, "steps", 0),
        (TaggerTrainingConfig, "learning_rate", 0),
    ],
)
def test_invalid_hyperparameter_error_names_field_and_value(config_class, field_name, value):
    with pytest.raises(InputError, match=f"Invalid `{field_name}`: {value!r}"):
        config_class(**{field_name: value})


def test_config_repr_matches_release_0_1_0_fingerprints():
    assert repr(TrainingConfig(dropout=0)) == (
        "Recipe(backbone='sentence-transformers/all-MiniLM-L6-v2', variant='diagonal', "
        "regulariser=0.1, rank=16, ways=4, support=16, queries=8, epochs=30, episodes=100, "
        "patience=5, learning_rate=3e-05, weight_decay=0.0001, gradient_clip=3.0, dropout=0, "
        "scale=8.0, validation_share=0.15, side_episodes=False, seed=0)"
    )
