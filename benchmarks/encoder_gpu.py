"""GPU throughput of the encoder and of sentence-transformers in fp16.

It needs only torch and transformers, and downloads nothing: the model has BERT-base's size and
random weights, and the texts are random words. If sentence-transformers is not installed, its
algorithm is reimplemented: texts sorted by length, padded batches, and mean pooling.
"""

import argparse
import importlib.util
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import transformers

if not importlib.util.find_spec("protorad"):  # a bare clone
    root = Path(__file__).parents[1]
    sys.path[:0] = [str(root / name) for name in ("src", "tasks", "schemas")]

import protorad

type Embedder = Callable[[list[str]], np.ndarray]

WORDS = [f"w{index}" for index in range(30_000)]
MEDIAN_WORD_COUNTS = {"sentences": 12, "reports": 70}
REFERENCE_TEXT_COUNT = 500


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--texts", type=int, default=20_000)
    parser.add_argument("--device", default="cuda", help="cpu is only for a smoke test")
    arguments = parser.parse_args()
    device = arguments.device
    if device == "cuda" and not torch.cuda.is_available():
        sys.exit("No CUDA device is available. Use benchmarks/encoder.py to measure a CPU.")
    transformers.logging.disable_progress_bar()
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as directory:
        save_random_model(directory)
        embed_fp32 = load_padded_embedder(directory, device, torch.float32, 32)
        embedders = {f"fp16, batches of {n}": load_peer(directory, device, n) for n in (32, 256)}
        embedders["protorad"] = lambda texts: protorad.embed(texts, directory)
        print(torch.cuda.get_device_name() if device == "cuda" else "CPU")
        print(
            "\n| Texts | Engine | Texts/s | protorad speedup | Min cosine |\n|---|---|---|---|---|"
        )
        for kind, median in MEDIAN_WORD_COUNTS.items():
            lengths = rng.lognormal(np.log(median), 0.5, arguments.texts).clip(1, 500).astype(int)
            texts = [" ".join(WORDS[i] for i in rng.integers(len(WORDS), size=n)) for n in lengths]
            reference = embed_fp32(texts[:REFERENCE_TEXT_COUNT])
            results = {engine: time_embedder(embed, texts) for engine, embed in embedders.items()}
            for engine, (seconds, vectors) in results.items():
                speedup = seconds / results["protorad"][0]
                min_cosine = (vectors[:REFERENCE_TEXT_COUNT] * reference).sum(1).min()
                rate = len(texts) / seconds
                print(f"| {kind} | {engine} | {rate:,.0f} | {speedup:.2f}x | {min_cosine:.4f} |")


def save_random_model(directory: str) -> None:
    torch.manual_seed(0)
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    transformers.BertTokenizer(vocabulary, model_max_length=512).save_pretrained(directory)
    transformers.BertModel(transformers.BertConfig()).save_pretrained(directory)


def load_peer(directory: str, device: str, batch_size: int) -> Embedder:
    if not importlib.util.find_spec("sentence_transformers"):
        print("sentence-transformers is not installed; using a reimplementation of its algorithm.")
        return load_padded_embedder(directory, device, torch.float16, batch_size)
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(directory, device=device, model_kwargs={"dtype": torch.float16})
    return lambda texts: model.encode(texts, batch_size=batch_size, normalize_embeddings=True)


def load_padded_embedder(
    directory: str, device: str, dtype: torch.dtype, batch_size: int
) -> Embedder:
    model = transformers.AutoModel.from_pretrained(directory, dtype=dtype).to(device).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(directory)

    @torch.inference_mode()
    def embed_texts(texts: list[str]) -> np.ndarray:
        order = np.argsort([-len(text) for text in texts])
        vectors = np.empty((len(texts), model.config.hidden_size), np.float32)
        for indices in np.split(order, range(batch_size, len(texts), batch_size)):
            inputs = tokenizer([texts[i] for i in indices], padding=True, return_tensors="pt")
            states = model(**inputs.to(device)).last_hidden_state.float()
            sums = (states * inputs["attention_mask"][..., None]).sum(1)
            vectors[indices] = torch.nn.functional.normalize(sums).cpu().numpy()
        return vectors

    return embed_texts


def time_embedder(embed: Embedder, texts: list[str]) -> tuple[float, np.ndarray]:
    """Return the shortest duration of three runs, in seconds, and the vectors."""
    durations = []
    for _ in range(3):
        start = time.perf_counter()
        vectors = embed(texts)
        durations.append(time.perf_counter() - start)
    return min(durations), vectors


if __name__ == "__main__":
    main()
