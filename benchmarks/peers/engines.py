"""Mean-pooled unit vectors from OpenVINO, ONNX Runtime and sentence-transformers.

Each `load_` function returns an embedding function. Exported graphs are cached in build/.
"""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
import transformers

# OpenVINO's other opt-out mechanism, the opt_in_out command, itself sends telemetry.
os.environ.update(OPENVINO_TELEMETRY_OPTOUT="1", HF_HUB_DISABLE_TELEMETRY="1")

type Embedder = Callable[[list[str]], np.ndarray]

EXPORT_DIRECTORY = Path(__file__).parents[2] / "build" / "peer-models"
CORE_COUNT = os.process_cpu_count()
TOKENS_PER_BATCH = 512
MAX_TOKEN_COUNT = 512
_EXAMPLE_INPUTS = (torch.ones(2, 9, dtype=torch.long), torch.ones(2, 9, dtype=torch.long))


def load_openvino(name: str, precision: str = "bf16") -> Embedder:
    """Use one inference stream per core. On a CPU without bf16, OpenVINO falls back to f32."""
    import openvino as ov

    path = _get_export_path(name, "xml")
    if not path.exists():
        graph = ov.convert_model(
            _MeanPooledModel(name), example_input=_EXAMPLE_INPUTS, input=[[-1, -1]] * 2
        )
        ov.save_model(graph, path, compress_to_fp16=False)
    options = {"INFERENCE_PRECISION_HINT": precision, "NUM_STREAMS": CORE_COUNT}
    requests = ov.AsyncInferQueue(ov.Core().compile_model(path, "CPU", options), 2 * CORE_COUNT)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)

    def embed_texts(texts: list[str]) -> np.ndarray:
        vectors = {}
        requests.set_callback(
            lambda request, rows: vectors.update(
                zip(rows, request.get_output_tensor().data.copy(), strict=True)
            )
        )
        for rows, tokens, mask in _iter_sorted_batches(tokenizer, texts):
            requests.start_async([tokens, mask], rows)
        requests.wait_all()
        return np.array([vectors[row] for row in range(len(texts))])

    return embed_texts


def load_onnx_runtime(name: str) -> Embedder:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    path = _get_export_path(name, "onnx")
    if not path.exists():
        axes = {key: {0: "batch", 1: "width"} for key in ("tokens", "mask")}
        torch.onnx.export(
            _MeanPooledModel(name),
            _EXAMPLE_INPUTS,
            path,
            input_names=list(axes),
            dynamic_axes=axes,
            dynamo=False,
        )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CORE_COUNT
    session = onnxruntime.InferenceSession(path, options)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)

    def embed_texts(texts: list[str]) -> np.ndarray:
        vectors = {}
        for rows, tokens, mask in _iter_sorted_batches(tokenizer, texts):
            (pooled,) = session.run(None, {"tokens": tokens, "mask": mask})
            vectors.update(zip(rows, pooled, strict=True))
        return np.array([vectors[row] for row in range(len(texts))])

    return embed_texts


def load_sentence_transformers(name: str, dtype: torch.dtype) -> Embedder:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(name, device="cpu", model_kwargs={"dtype": dtype})
    model.max_seq_length = MAX_TOKEN_COUNT
    return lambda texts: model.encode(texts, normalize_embeddings=True).astype(np.float32)


class _MeanPooledModel(torch.nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.model = transformers.AutoModel.from_pretrained(name)
        self.eval()

    def forward(self, tokens: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        # transformers builds its mask with branches that tracing would turn into constants.
        bias = (mask[:, None, None, :].float() - 1) * 1e4
        states = self.model.encoder(self.model.embeddings(tokens), attention_mask=bias)[0]
        return torch.nn.functional.normalize((states * mask[..., None]).sum(1))


def _iter_sorted_batches(
    tokenizer: transformers.PreTrainedTokenizerBase, texts: list[str]
) -> Iterator[tuple[list[int], np.ndarray, np.ndarray]]:
    encoded = tokenizer(texts, truncation=True, max_length=MAX_TOKEN_COUNT)["input_ids"]
    remaining = sorted(range(len(texts)), key=lambda row: -len(encoded[row]))
    while remaining:
        width = len(encoded[remaining[0]])
        batch_size = max(1, TOKENS_PER_BATCH // width)
        rows = remaining[:batch_size]
        del remaining[:batch_size]
        tokens = np.array([encoded[row] + [0] * (width - len(encoded[row])) for row in rows])
        lengths = np.array([len(encoded[row]) for row in rows])
        yield rows, tokens, (np.arange(width) < lengths[:, None]).astype(np.int64)


def _get_export_path(name: str, suffix: str) -> Path:
    EXPORT_DIRECTORY.mkdir(parents=True, exist_ok=True)
    return EXPORT_DIRECTORY / f"{name.replace('/', '--')}.{suffix}"
