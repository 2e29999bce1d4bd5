"""The CUDA path against fp32 on the CPU. Skipped without a GPU.

The vector tests need only torch, transformers and pytest, if run with `--confcutdir tests/gpu`.
"""

import random
from contextlib import contextmanager
from unittest.mock import patch

import pytest
import torch
import transformers

import protorad
from protorad_schemas.encoder import Passage
from protorad_tasks.embedding import loading
from protorad_tasks.embedding.packed_bert.kernels import select_kernels

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="requires a CUDA device")

WORDS = "no small left pleural effusion or pneumothorax heart is mildly enlarged , .".split()  # noqa: SIM905
MIN_COSINE = 0.9995
SMALL_MODEL = {"hidden_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4}


@contextmanager
def force_cpu_fp32():
    """Load encoders for the CPU in fp32, with torch's portable kernels."""
    loading._load_cached.cache_clear()
    with (
        patch.object(torch.cuda, "is_available", return_value=False),
        patch.object(torch.cpu, "get_capabilities", return_value={}),
    ):
        yield
    loading._load_cached.cache_clear()


def generate_passages(count, max_word_count):
    """Whole texts and mentions, the longest of which span several windows."""
    rng = random.Random(0)
    lengths = [1, max_word_count, *(rng.randint(1, 60) for _ in range(count - 2))]
    texts = [" ".join(rng.choices(WORDS, k=length)) for length in lengths]
    return [Passage(text, 0, 2 * (index % 2)) for index, text in enumerate(texts)]


@pytest.fixture(params=["bert", "electra", "default"])
def encoder_name(request, tmp_path):
    """The packed BERT and the padded backend with random weights, and the shipped encoder."""
    if request.param == "default":
        return None
    torch.manual_seed(0)
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    transformers.BertTokenizer(vocabulary, model_max_length=512).save_pretrained(tmp_path)
    config = transformers.AutoConfig.for_model(request.param, **SMALL_MODEL)
    transformers.AutoModel.from_config(config).save_pretrained(tmp_path)
    return str(tmp_path)


def test_cuda_vectors_match_cpu_fp32(encoder_name):
    passages = generate_passages(500, 1200)
    with force_cpu_fp32():
        reference = loading.load_encoder(encoder_name)
        expected = reference.encode(passages)
    encoder = loading.load_encoder(encoder_name)

    cosines = (encoder.encode(passages) * expected).sum(1)

    assert reference.backend.device.type == "cpu"
    assert encoder.backend.device.type == "cuda"
    assert cosines.min() > MIN_COSINE


def test_cuda_backend_uses_fp16():
    assert select_kernels().dtype == torch.float16


def test_encoder_digest_does_not_depend_on_device(encoder_name):
    with force_cpu_fp32():
        expected = loading.load_encoder(encoder_name).identity
    assert loading.load_encoder(encoder_name).identity == expected


def test_cuda_vector_does_not_depend_on_batch(encoder_name):
    passages = generate_passages(200, 700)
    encoder = loading.load_encoder(encoder_name)
    cosines = (encoder.encode(passages)[::7] * encoder.encode(passages[::7])).sum(1)
    assert cosines.min() > MIN_COSINE


def test_cuda_out_of_memory_reduces_batch_size():
    passages = generate_passages(6000, 400)
    loading._load_cached.cache_clear()
    encoder = loading.load_encoder()
    expected = encoder.encode(passages)
    initial_batch_size = encoder.backend.tokens_per_batch
    torch.cuda.empty_cache()
    limit_bytes = torch.cuda.memory_reserved() + (64 << 20)
    torch.cuda.set_per_process_memory_fraction(limit_bytes / torch.cuda.mem_get_info()[1])
    try:
        vectors = encoder.encode(passages)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)

    assert encoder.backend.tokens_per_batch < initial_batch_size
    assert (vectors * expected).sum(1).min() > MIN_COSINE


@pytest.mark.parametrize("finding", ["pleural_effusion", "acl_complete_tear"])
def test_cuda_labels_match_cpu_fp32(finding):
    pl = pytest.importorskip("polars")
    from protorad.demo.invent import invent

    exams = ["chest_xray", "knee"]
    examples = pl.DataFrame(
        {"report_id": report.report_id, "text": report.text, "label": label, "random": True}
        for report in invent(400, seed=1, style="classic", exams=exams)
        for (name, _), label in report.truth.items()
        if name == finding
    )
    reports = pl.DataFrame(
        {"report_id": report.report_id, "text": report.text}
        for report in invent(600, seed=2, style="numbered", exams=exams)
    )
    with force_cpu_fp32():
        expected = protorad.fit(finding, examples).label(reports)

    labels = protorad.fit(finding, examples).label(reports)

    assert expected["label"].n_unique() == 2
    assert labels["label"].to_list() == expected["label"].to_list()
    assert (labels["probability"] - expected["probability"]).abs().max() < 0.02
    assert (labels["status"] == expected["status"]).mean() > 0.98
