import numpy as np
import pytest
import torch

from protorad_tasks.embedding.packed_bert import attention

CPU = torch.device("cpu")


@pytest.mark.parametrize("score_offset", [0, 200, -200], ids=["normal", "overflow", "underflow"])
def test_bmm_attention_matches_fused_attention(score_offset):
    torch.manual_seed(0)
    projections = torch.randn(64, 3, 4, 32) / 4
    projections[:, 0, :, 0] = 1
    projections[:, 1, :, 0] = score_offset
    lengths = np.array([20, 20, 17])

    context = attention.plan_bmm(lengths, 64, CPU)(projections)

    assert torch.allclose(context, attention.plan_fused(lengths, 64, CPU)(projections), atol=1e-4)


def test_padded_attention_isolates_sequences():
    projections = torch.randn(24, 3, 2, 8)
    lengths = np.array([9, 5, 5, 2])
    expected = attention.plan_fused(lengths, 24, CPU)(projections)

    context = attention.plan_padded(lengths, 24, CPU)(projections)

    assert torch.allclose(context[: lengths.sum()], expected[: lengths.sum()], atol=1e-5)
