"""The identifier tagger on CUDA against the CPU."""

from unittest.mock import patch

import pytest
import torch

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="requires a CUDA device")


def test_cuda_spans_match_cpu():
    pytest.importorskip("faker")
    from protorad.demo.invent import invent
    from protorad_tasks.deidentification.phi_tagger.tagger import MODEL_DIRECTORY, PhiTagger

    texts = [report.text for report in invent(300, seed=0, style="classic")]
    with patch.object(torch.cuda, "is_available", return_value=False):
        reference = PhiTagger(MODEL_DIRECTORY)
    expected = [list(tagged.decode_spans([])) for tagged in reference.tag_texts(texts)]

    spans = [
        list(tagged.decode_spans([])) for tagged in PhiTagger(MODEL_DIRECTORY).tag_texts(texts)
    ]

    assert any(expected)
    assert spans == expected
