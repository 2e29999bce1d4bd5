"""Throughput and fidelity of `protorad.embed` and of other engines, on distinct Open-i texts.

Run it in an environment that has protorad and peers/stack.txt. Engines are interleaved, and each
one's fastest round is reported. Peak FLOP/s is that of the fastest matrix product in this run.
"""

import argparse
import csv
import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import torch
import transformers

import protorad
from protorad_schemas.encoder import Passage
from protorad_tasks.embedding.encoder import Encoder
from protorad_tasks.embedding.loading import DEFAULT_ADAPTER_DIRECTORY, load_encoder
from protorad_tasks.embedding.packed_bert.kernels import select_kernels
from protorad_tasks.embedding.pretrained import load_backbone

from peers import engines

# For each model, the numbers of texts that take it one or two seconds.
TEXT_COUNTS = {
    "sentence-transformers/all-MiniLM-L6-v2": {"reports": 200, "sentences": 1000},
    "google-bert/bert-base-uncased": {"reports": 30, "sentences": 150},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the parent directory of openi/")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--models", nargs="+", choices=TEXT_COUNTS, default=list(TEXT_COUNTS))
    parser.add_argument("--no-bf16", action="store_true", help="simulate a CPU without bf16")
    arguments = parser.parse_args()
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    torch.cuda.is_available = lambda: False
    if arguments.no_bf16:
        capabilities = {k: v for k, v in torch.cpu.get_capabilities().items() if "bf16" not in k}
        torch.cpu.get_capabilities = lambda: capabilities
    with (arguments.data / "openi" / "reports.csv").open(encoding="utf-8") as file:
        reports = list(dict.fromkeys(row["text"] for row in csv.DictReader(file)))
    sentences = (part.strip() for text in reports for part in re.split(r"(?<=\.)\s|\n", text))
    texts = {"reports": reports, "sentences": list(dict.fromkeys(filter(None, sentences)))}
    for model_name in arguments.models:
        embedders = load_embedders(model_name)
        for kind, count in TEXT_COUNTS[model_name].items():
            print(f"\n{model_name}, {count} {kind}\n")
            compare_engines(model_name, embedders, texts[kind][:count], arguments.rounds)
    measure_default_encoder(texts["sentences"][:3000], arguments.rounds)


def load_embedders(name: str) -> dict[str, engines.Embedder]:
    """The first entry is the fidelity reference, and the last is protorad."""
    embedders = {
        "sentence-transformers, fp32": engines.load_sentence_transformers(name, torch.float32),
        "ONNX Runtime, fp32": engines.load_onnx_runtime(name),
    }
    if select_kernels().dtype == torch.bfloat16:
        embedders |= {
            "sentence-transformers, bf16": engines.load_sentence_transformers(name, torch.bfloat16),
            "OpenVINO, bf16": engines.load_openvino(name),
        }
    else:
        embedders["OpenVINO, fp32"] = engines.load_openvino(name, "f32")
    return embedders | {"protorad": partial(protorad.embed, encoder=name)}


def compare_engines(
    model_name: str, embedders: dict[str, engines.Embedder], texts: list[str], round_count: int
) -> None:
    best_seconds = dict.fromkeys(embedders, float("inf"))
    vectors = {}
    peak_flops = 0.0
    for _ in range(round_count):
        peak_flops = max(peak_flops, measure_peak_flops())
        for engine, embed in embedders.items():
            # Do not repeat an engine that is much slower than the best peer: it dominates run time.
            if engine in vectors and best_seconds[engine] > 2 * min([*best_seconds.values()][:-1]):
                continue
            embed(texts[:4])
            vectors[engine], seconds = time_call(partial(embed, texts))
            best_seconds[engine] = min(best_seconds[engine], seconds)
    reference = normalize_rows(next(iter(vectors.values())))
    flop_count = count_flops(model_name, texts)
    print(
        f"| Engine | Texts/s | protorad speedup | Min cosine | Of {peak_flops / 1e9:.0f} GFLOP/s |"
    )
    print("|---|---|---|---|---|")
    for engine, seconds in best_seconds.items():
        min_cosine = (normalize_rows(vectors[engine]) * reference).sum(1).min()
        print(
            f"| {engine} | {len(texts) / seconds:.1f} | {seconds / best_seconds['protorad']:.2f}x "
            f"| {min_cosine:.4f} | {flop_count / seconds / peak_flops:.0%} |",
            flush=True,
        )


def measure_default_encoder(sentences: list[str], round_count: int) -> None:
    """Time the pipeline's workload: the bundled adapter, pooled over one word per sentence."""
    import peft

    words = (max(re.finditer(r"\S+", text), key=lambda word: len(word[0])) for text in sentences)
    passages = [Passage(word.string, *word.span()) for word in words]
    encoder = load_encoder()
    runs = [time_call(partial(encoder.encode, passages)) for _ in range(round_count)]
    vectors, seconds = min(runs, key=lambda run: run[1])
    model, tokenizer, _ = load_backbone(next(iter(TEXT_COUNTS)))
    model = peft.PeftModel.from_pretrained(model, DEFAULT_ADAPTER_DIRECTORY).merge_and_unload()
    with torch.no_grad():
        reference = Encoder(model.eval(), tokenizer, encoder.identity).encode_with_gradients(
            passages
        )
    print(
        f"\nThe default encoder, one mention in each of {len(passages)} sentences: "
        f"{len(passages) / seconds:.0f} per second, "
        f"min cosine {(vectors * reference.numpy()).sum(1).min():.4f}"
    )


def count_flops(model_name: str, texts: list[str]) -> float:
    """Count multiplications and additions in the linear layers and attention, without padding."""
    config = transformers.AutoConfig.from_pretrained(model_name)
    sequences = transformers.AutoTokenizer.from_pretrained(model_name)(texts)["input_ids"]
    lengths = np.array([len(sequence) for sequence in sequences], float)
    width = config.hidden_size
    flops_per_token = 8 * width**2 + 4 * width * config.intermediate_size + 4 * width * lengths
    return config.num_hidden_layers * (lengths * flops_per_token).sum()


def measure_peak_flops(size: int = 512, repeat_count: int = 100) -> float:
    """Return the FLOP/s of one matrix product that fits in the cache, repeated on every core."""
    kernels = select_kernels(allow_int8=False)
    thread_count = torch.get_num_threads()
    inputs, weight = torch.randn(2, size, size, dtype=kernels.dtype)
    linear = kernels.linear(weight, weight[0])

    def repeat_product(_: int) -> None:
        torch.get_num_threads()  # a thread's first torch call would overwrite the setting below
        torch.set_num_threads(1)
        for _ in range(repeat_count):
            linear(inputs)

    with ThreadPoolExecutor(thread_count) as executor:
        seconds = min(
            time_call(lambda: list(executor.map(repeat_product, range(thread_count))))[1]
            for _ in range(3)
        )
    torch.set_num_threads(thread_count)
    return thread_count * repeat_count * 2 * size**3 / seconds


def time_call[T](function: Callable[[], T]) -> tuple[T, float]:
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def normalize_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


if __name__ == "__main__":
    main()
