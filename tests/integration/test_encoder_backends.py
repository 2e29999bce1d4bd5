"""The optimized backends match transformers at every batch size and thread count, on all CPUs."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import protorad
from protorad_schemas.encoder import Passage
from protorad_tasks.embedding import execution, loading
from protorad_tasks.embedding.checkpoint import read_standard_bert
from protorad_tasks.embedding.encoder import Encoder
from protorad_tasks.embedding.packed_bert import int8, kernels
from protorad_tasks.embedding.packed_bert.linear import LinearKernel, OneDnnKernel
from protorad_tasks.embedding.pretrained import load_backbone

from support import MINILM

WORDS = "no small left pleural effusion or pneumothorax , heart is mildly enlarged . Café".split()  # noqa: SIM905
HOST_CAPABILITIES = dict(torch.cpu.get_capabilities())
CPU_CAPABILITIES = {
    "host": HOST_CAPABILITIES,
    "no bf16": {"avx2": HOST_CAPABILITIES.get("avx2")},
    "unknown": {},
}
PRIVATE_OPERATORS = [
    ("mkldnn", "_reorder_linear_weight"),
    ("mkldnn", "_linear_pointwise"),
    ("onednn", "qlinear_prepack"),
    ("onednn", "qlinear_pointwise"),
]


def generate_passages(count, max_word_count):
    """Return whole texts and mentions of many lengths."""
    rng = random.Random(0)
    random_lengths = [rng.randint(1, min(max_word_count, 25)) for _ in range(count - 2)]
    texts = [" ".join(rng.choices(WORDS, k=n)) for n in [1, max_word_count, *random_lengths]]
    return [Passage(text, 0, 3 * (index % 2 == 0)) for index, text in enumerate(texts)]


def load_uncached_encoder(name, adapter=None):
    return loading._load_cached.__wrapped__(name and str(name), adapter and str(adapter))


@torch.no_grad()
def encode_with_transformers(passages, identity, name, adapter=None):
    model, tokenizer, _ = load_backbone(str(name))
    model = peft.PeftModel.from_pretrained(model, adapter) if adapter else model
    return Encoder(model.eval(), tokenizer, identity).encode_with_gradients(passages).numpy()


def update_json_file(path, **overrides):
    path.write_text(json.dumps(json.loads(path.read_text()) | overrides))


def assert_batch_invariant(encoder, passages):
    torch.set_num_threads(1)
    expected = encoder.encode(passages)
    torch.set_num_threads(3)
    assert (encoder.encode(passages[::-1])[::-1] == expected).all()
    assert (encoder.encode(passages[::3]) == expected[::3]).all()
    assert (np.concatenate([encoder.encode([p]) for p in passages[:3]]) == expected[:3]).all()


def limit_device_memory(monkeypatch, backend, max_token_count):
    """Make larger batches raise `OutOfMemoryError`, and return the list that records them."""
    compute_span_sums = backend.compute_span_sums
    failed_batches = []

    def compute_with_limit(batch):
        if sum(len(window.token_ids) for window in batch) > max_token_count:
            failed_batches.append(batch)
            raise torch.OutOfMemoryError
        return compute_span_sums(batch)

    monkeypatch.setattr(backend, "compute_span_sums", compute_with_limit)
    return failed_batches


def raise_missing_operator(*_):
    raise AttributeError("no such operator")


@pytest.fixture(autouse=True)
def restore_thread_count():
    thread_count = torch.get_num_threads()
    yield
    torch.set_num_threads(thread_count)


@pytest.fixture
def simulate_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    return lambda name: monkeypatch.setattr(
        torch.cpu, "get_capabilities", CPU_CAPABILITIES[name].copy
    )


@pytest.fixture
def distilbert_directory(tiny_backbone, simulate_cpu):
    simulate_cpu("host")
    config = transformers.DistilBertConfig(
        dim=32, n_layers=1, n_heads=2, hidden_dim=64, max_position_embeddings=30
    )
    transformers.DistilBertModel(config).save_pretrained(tiny_backbone)
    return tiny_backbone


@pytest.fixture
def simulated_gpu_encoder(tiny_backbone, monkeypatch):
    """An encoder with the CUDA precision, attention, batching and queue, running on the CPU."""
    cuda_kernels = kernels.CUDA_KERNELS._replace(device="cpu")
    monkeypatch.setattr(loading, "select_kernels", lambda: cuda_kernels)
    monkeypatch.setattr(execution, "submit_to_threads", execution.submit_to_device)
    return load_uncached_encoder(tiny_backbone)


@pytest.mark.parametrize("cpu_name", ["host", "no bf16"])
def test_default_encoder_is_batch_invariant(cpu_name, simulate_cpu):
    simulate_cpu(cpu_name)
    assert_batch_invariant(load_uncached_encoder(None), generate_passages(40, 70))


def test_portable_kernels_are_batch_invariant(tiny_backbone, simulate_cpu):
    simulate_cpu("unknown")
    assert_batch_invariant(load_uncached_encoder(tiny_backbone), generate_passages(60, 200))


def test_transformers_backend_is_batch_invariant(distilbert_directory):
    assert_batch_invariant(load_uncached_encoder(distilbert_directory), generate_passages(60, 200))


def test_transformers_backend_matches_reference(distilbert_directory):
    encoder = load_uncached_encoder(distilbert_directory)
    passages = generate_passages(60, 200)
    expected = encode_with_transformers(passages, encoder.identity, distilbert_directory)
    assert (encoder.encode(passages) * expected).sum(1).min() > 0.999


def test_int8_vectors_match_fp32(simulate_cpu):
    simulate_cpu("no bf16")
    encoder = load_uncached_encoder(MINILM)
    passages = generate_passages(30, 70)
    expected = encode_with_transformers(passages, encoder.identity, MINILM)
    assert (encoder.encode(passages) * expected).sum(1).min() > 0.995


def test_inaccurate_int8_falls_back_to_fp32(simulate_cpu, monkeypatch):
    simulate_cpu("no bf16")
    monkeypatch.setattr(int8, "MIN_COSINE_SIMILARITY", 1)
    encoder = load_uncached_encoder(MINILM)
    passages = generate_passages(30, 70)
    expected = encode_with_transformers(passages, encoder.identity, MINILM)
    assert np.allclose(encoder.encode(passages), expected, atol=1e-4)


def test_encoding_preserves_torch_thread_count(tiny_backbone):
    torch.set_num_threads(4)
    protorad.embed("No effusion.", tiny_backbone)
    with ThreadPoolExecutor(1) as executor:
        assert torch.get_num_threads() == executor.submit(torch.get_num_threads).result() == 4


def test_bundled_adapter_matches_peft():
    encoder = loading.load_encoder()
    passages = generate_passages(20, 70)
    adapter = loading.DEFAULT_ADAPTER_DIRECTORY
    expected = encode_with_transformers(passages, encoder.identity, MINILM, adapter)
    assert (encoder.encode(passages) * expected).sum(1).min() > 0.995


@pytest.mark.parametrize(
    ("lora_options", "is_standard"),
    [({}, True), ({"use_rslora": True}, False), ({"alpha_pattern": {"value": 99}}, False)],
)
def test_adapter_is_equivalent_through_both_readers(
    lora_options, is_standard, tiny_backbone, simulate_cpu, monkeypatch
):
    simulate_cpu("unknown")
    lora = peft.LoraConfig(r=2, target_modules=["value"], init_lora_weights=False, **lora_options)
    adapter = tiny_backbone.parent / "adapter"
    peft.get_peft_model(load_backbone(str(tiny_backbone))[0], lora).save_pretrained(adapter)
    passages = generate_passages(6, 70)

    encoder = load_uncached_encoder(tiny_backbone, adapter)

    assert (read_standard_bert(str(tiny_backbone), str(adapter)) is not None) == is_standard
    expected = encode_with_transformers(passages, encoder.identity, tiny_backbone, adapter)
    assert np.allclose(encoder.encode(passages), expected, atol=1e-5)
    monkeypatch.setattr(loading, "read_standard_bert", lambda *_: None)
    assert load_uncached_encoder(tiny_backbone, adapter).identity == encoder.identity


def test_tokenizer_config_overrides_tokenizer_json_as_in_training(tiny_backbone):
    update_json_file(tiny_backbone / "tokenizer_config.json", do_lower_case=False)
    upper, lower = protorad.embed(["EFFUSION", "effusion"], tiny_backbone)
    assert (upper != lower).any()


def test_pickled_weights_give_the_same_encoder_as_safetensors(tiny_backbone):
    expected = load_uncached_encoder(tiny_backbone)
    torch.save(load_file(tiny_backbone / "model.safetensors"), tiny_backbone / "pytorch_model.bin")
    (tiny_backbone / "model.safetensors").unlink()
    passages = generate_passages(6, 70)

    encoder = load_uncached_encoder(tiny_backbone)

    assert encoder.identity == expected.identity
    assert (encoder.encode(passages) == expected.encode(passages)).all()


@pytest.mark.parametrize("defect", ["truncated", "missing layer", "wrong size", "wrong adapter"])
def test_invalid_model_files_raise_encoder_error(defect, tiny_backbone):
    path = tiny_backbone / "model.safetensors"
    adapter = None
    if defect == "truncated":
        path.write_bytes(path.read_bytes()[:5000])
    elif defect == "missing layer":
        weights = load_file(path).items()
        save_file({key: value.clone() for key, value in weights if "intermediate" not in key}, path)
    elif defect == "wrong size":
        update_json_file(tiny_backbone / "config.json", hidden_size=32)
    else:
        adapter = loading.DEFAULT_ADAPTER_DIRECTORY
    with pytest.raises(protorad.ProtoradError, match="Cannot load"):
        protorad.embed("No effusion.", tiny_backbone, adapter=adapter)


def test_gpu_kernels_match_reference(simulated_gpu_encoder, tiny_backbone):
    passages = generate_passages(150, 200)
    expected = encode_with_transformers(passages, simulated_gpu_encoder.identity, tiny_backbone)
    assert np.allclose(simulated_gpu_encoder.encode(passages), expected, atol=2e-3)


def test_out_of_memory_retries_with_smaller_batches(
    simulated_gpu_encoder, tiny_backbone, monkeypatch
):
    passages = generate_passages(150, 200)
    expected = encode_with_transformers(passages, simulated_gpu_encoder.identity, tiny_backbone)
    failed_batches = limit_device_memory(monkeypatch, simulated_gpu_encoder.backend, 200)
    assert np.allclose(simulated_gpu_encoder.encode(passages), expected, atol=2e-3)
    assert 0 < len(failed_batches) < 6


def test_out_of_memory_for_single_text_raises_encoder_error(simulated_gpu_encoder, monkeypatch):
    limit_device_memory(monkeypatch, simulated_gpu_encoder.backend, 2)
    with pytest.raises(protorad.ProtoradError, match="too little free memory"):
        simulated_gpu_encoder.encode(generate_passages(9, 20))


@pytest.mark.skipif(not HOST_CAPABILITIES.get("avx2"), reason="the oneDNN kernels require AVX2")
@pytest.mark.parametrize("kernel_type", [OneDnnKernel, int8.Int8Kernel])
def test_installed_torch_supports_onednn_kernel(kernel_type):
    assert kernels.is_kernel_usable(kernel_type)


@pytest.mark.parametrize(("namespace", "operator"), PRIVATE_OPERATORS)
def test_labels_are_correct_without_private_operator(
    namespace, operator, simulate_cpu, monkeypatch
):
    simulate_cpu("no bf16")
    monkeypatch.setattr(getattr(torch.ops, namespace), operator, raise_missing_operator)
    monkeypatch.setattr(loading, "_load_cached", loading._load_cached.__wrapped__)
    reports = {"report_id": ["1", "2"], "text": ["Small left effusion.", "No effusion."]}

    labels = protorad.fit("pleural_effusion").label(reports)

    assert labels["label"].to_list() == ["present", "absent"]


def test_private_operator_with_wrong_results_is_not_used(simulate_cpu, monkeypatch):
    simulate_cpu("no bf16")
    monkeypatch.setattr(torch.ops.mkldnn, "_linear_pointwise", lambda inputs, *_: inputs)
    assert kernels.select_kernels().linear is LinearKernel
