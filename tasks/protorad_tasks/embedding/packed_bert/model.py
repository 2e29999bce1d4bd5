"""BERT's forward pass for inference, on sequences that are packed without padding.

docs/speed.md has its measured throughput against transformers, ONNX Runtime and OpenVINO.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from protorad_tasks.embedding.backends import Backend, index_spans, sum_rows
from protorad_tasks.embedding.device import copy_to_device
from protorad_tasks.embedding.packed_bert.kernels import KernelConfig
from protorad_tasks.embedding.packed_bert.linear import LinearKernel
from protorad_tasks.embedding.tokenization import Window

type _LayerNorm = Callable[[Tensor], Tensor]

_EMBEDDING_NAMES = [f"embeddings.{n}_embeddings.weight" for n in ("word", "position", "token_type")]
_QKV_MODULES = ("attention.self.query", "attention.self.key", "attention.self.value")
_LAYER_MODULES = (
    *(*_QKV_MODULES, "intermediate.dense"),
    *("attention.output.dense", "attention.output.LayerNorm", "output.dense", "output.LayerNorm"),
)


def is_standard_bert(config: Mapping[str, Any]) -> bool:
    return (
        config.get("model_type") in ("bert", "cxr-bert")
        and config.get("hidden_act") == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
        and not config.get("is_decoder")
    )


def list_weight_names(config: Mapping[str, Any]) -> set[str]:
    layer_indices = range(config.get("num_hidden_layers", 0))
    modules = [f"encoder.layer.{i}.{module}" for i in layer_indices for module in _LAYER_MODULES]
    modules.append("embeddings.LayerNorm")
    return {*_EMBEDDING_NAMES, *(f"{m}.{kind}" for m in modules for kind in ("weight", "bias"))}


class _Layer(NamedTuple):
    qkv: LinearKernel
    attention_output: LinearKernel
    attention_norm: _LayerNorm
    intermediate: LinearKernel
    output: LinearKernel
    output_norm: _LayerNorm


class PackedBert(Backend):
    def __init__(
        self, config: Mapping[str, Any], weights: Mapping[str, Tensor], kernels: KernelConfig
    ) -> None:
        """`weights` are in fp32, under transformers' names."""
        self._kernels = kernels
        self.tokens_per_batch = kernels.tokens_per_batch
        self.dimension = config["hidden_size"]
        self.max_positions = config["max_position_embeddings"]
        self._head_count = config["num_attention_heads"]
        epsilon = config.get("layer_norm_eps", 1e-12)
        # Copy even in fp32: the originals may be memory-mapped from a file that is rewritten later.
        convert = partial(Tensor.to, device=kernels.device, dtype=kernels.dtype, copy=True)

        def get_parameters(module: str) -> tuple[Tensor, Tensor]:
            return weights[f"{module}.weight"], weights[f"{module}.bias"]

        def create_linear(module: str) -> LinearKernel:
            return kernels.linear(*map(convert, get_parameters(f"{module}.dense")))

        def create_norm(module: str) -> _LayerNorm:
            weight, bias = map(convert, get_parameters(f"{module}.LayerNorm"))
            return lambda states: functional.layer_norm(states, weight.shape, weight, bias, epsilon)

        def create_layer(prefix: str) -> _Layer:
            query, key, value = (get_parameters(f"{prefix}.{module}") for module in _QKV_MODULES)
            scale = (self.dimension // self._head_count) ** -0.5
            weight = torch.cat([query[0] * scale, key[0], value[0]])
            # The key bias shifts all of a query's scores equally, which softmax ignores.
            bias = torch.cat([query[1] * scale, key[1] * 0, value[1]])
            return _Layer(
                kernels.linear(convert(weight), convert(bias)),
                create_linear(f"{prefix}.attention.output"),
                create_norm(f"{prefix}.attention.output"),
                create_linear(f"{prefix}.intermediate"),
                create_linear(f"{prefix}.output"),
                create_norm(f"{prefix}.output"),
            )

        tokens, positions, token_types = (weights[name] for name in _EMBEDDING_NAMES)
        self._token_embeddings = tokens.to(kernels.device, copy=True)
        self._position_embeddings = (positions + token_types[0]).to(kernels.device)
        self._embedding_norm = create_norm("embeddings")
        layer_count = config["num_hidden_layers"]
        self._layers = [create_layer(f"encoder.layer.{index}") for index in range(layer_count)]

    @property
    def device(self) -> torch.device:
        return self._token_embeddings.device

    def get_token_embeddings(self) -> Tensor:
        return self._token_embeddings

    def iter_batches(self, windows: list[Window]) -> Iterator[list[Window]]:
        is_cuda = self._token_embeddings.is_cuda
        batch: list[Window] = []
        token_count = 0
        for window in sorted(windows, key=lambda window: -len(window.token_ids)):
            length = len(window.token_ids)
            # CUDA attention pads to the batch's first window, so limit the padding to half.
            is_too_short = batch and is_cuda and 2 * length < len(batch[0].token_ids)
            if batch and (token_count + length > self.tokens_per_batch or is_too_short):
                yield batch
                batch = []
                token_count = 0
            batch.append(window)
            token_count += length
        if batch:
            yield batch

    def compute_span_sums(self, batch: list[Window]) -> Tensor:
        lengths = np.array([len(window.token_ids) for window in batch])
        starts = lengths.cumsum() - lengths
        token_ids = np.fromiter(chain.from_iterable(window.token_ids for window in batch), np.int64)
        position_ids = np.arange(len(token_ids)) - starts.repeat(lengths)
        span_rows, span_offsets = index_spans(batch, starts)
        pooled_rows, span_rows = np.unique(span_rows, return_inverse=True)

        states = self._token_embeddings.index_select(0, self._pad_indices(token_ids))
        states += self._position_embeddings.index_select(0, self._pad_indices(position_ids))
        states = self._embedding_norm(states.to(self._kernels.dtype))
        apply_attention = self._kernels.plan_attention(lengths, len(states), self.device)
        for layer in self._layers:
            context = apply_attention(layer.qkv(states).view(len(states), 3, self._head_count, -1))
            if layer is self._layers[-1] and len(pooled_rows) < len(token_ids):
                # The remaining operations are row-wise, so skip the rows that no span pools.
                rows = self._pad_indices(pooled_rows)
                states = states.index_select(0, rows)
                context = context.index_select(0, rows)
            states = layer.attention_norm(layer.attention_output(context).add_(states))
            activations = layer.intermediate.apply_with_gelu(states)
            states = layer.output_norm(layer.output(activations).add_(states))
        return sum_rows(states, span_rows, span_offsets)

    def _pad_indices(self, indices: np.ndarray) -> Tensor:
        padding = np.zeros(-len(indices) % self._kernels.row_multiple, np.int64)
        return copy_to_device(np.concatenate([indices, padding]), self.device)
