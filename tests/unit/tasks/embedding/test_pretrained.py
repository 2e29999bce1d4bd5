from unittest.mock import Mock, call

import pytest
import torch

from protorad_schemas.errors import EncoderError
from protorad_tasks.embedding.pretrained import (
    hash_weights,
    load_cache_first,
    translate_loading_errors,
)

CACHE_CALL = call("name", local_files_only=True, trust_remote_code=False)
DOWNLOAD_CALL = call("name", local_files_only=False, trust_remote_code=False)


def test_cache_hit_does_not_download():
    load = Mock(side_effect=["cached"])
    assert load_cache_first(load, "name") == "cached"
    assert load.mock_calls == [CACHE_CALL]


def test_cache_miss_downloads_without_remote_code():
    load = Mock(side_effect=[OSError, "downloaded"])
    assert load_cache_first(load, "name") == "downloaded"
    assert load.mock_calls == [CACHE_CALL, DOWNLOAD_CALL]


@pytest.mark.parametrize("message", ["", "First line.\nSecond line."])
def test_loading_error_is_one_line_that_names_the_model(message):
    pattern = r"^Cannot load my-model: [^\n]*$"
    with pytest.raises(EncoderError, match=pattern), translate_loading_errors("my-model"):
        raise OSError(message)


def test_weight_hash_does_not_depend_on_tensor_order():
    tensors = [torch.zeros(2), torch.ones(2)]
    assert hash_weights(tensors) == hash_weights(reversed(tensors))


def test_weight_hash_depends_on_values_and_metadata():
    zeros = [torch.zeros(2)]
    assert len({hash_weights(zeros), hash_weights([torch.ones(2)]), hash_weights(zeros, b"a")}) == 3
