"""Pipelined batch execution: one batch per CPU thread, or an asynchronous queue on a GPU."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import chain
from threading import Barrier

import numpy as np
import torch

from protorad_schemas.errors import EncoderError
from protorad_tasks.embedding.backends import Backend
from protorad_tasks.embedding.tokenization import Window

# A submitted batch, and a function that blocks until its span sums are available.
type PendingBatch = tuple[list[Window], Callable[[], np.ndarray]]

_QUEUE_DEPTH = 4  # per CPU thread or GPU


def run_batches(
    backend: Backend, chunks: Iterable[list[Window]]
) -> Iterator[tuple[list[Window], np.ndarray]]:
    """Yield each batch with its span sums, in order. Tokenization overlaps with inference."""
    is_cpu = backend.device.type == "cpu"
    max_pending_count = _QUEUE_DEPTH * (torch.get_num_threads() if is_cpu else 1)
    pending: deque[PendingBatch] = deque()
    for submitted in (submit_to_threads if is_cpu else submit_to_device)(backend, chunks):
        pending.append(submitted)
        if len(pending) > max_pending_count:
            batch, get_result = pending.popleft()
            yield batch, get_result()
    for batch, get_result in pending:
        yield batch, get_result()


def submit_to_threads(backend: Backend, chunks: Iterable[list[Window]]) -> Iterator[PendingBatch]:
    """Run each batch on a single thread, so that the thread count cannot affect rounding."""

    @torch.inference_mode()
    def compute_sums(batch: list[Window]) -> np.ndarray:
        return backend.compute_span_sums(batch).numpy()

    executor = _get_executor(torch.get_num_threads(), os.getpid())
    for chunk in chunks:
        for batch in backend.iter_batches(chunk):
            yield batch, executor.submit(compute_sums, batch).result


def submit_to_device(backend: Backend, chunks: Iterable[list[Window]]) -> Iterator[PendingBatch]:
    """On an out-of-memory error, halve the size of this batch and of all later ones."""
    for chunk in chunks:
        batches = deque(backend.iter_batches(chunk))
        while batches:
            if get_result := _enqueue_batch(backend, batches[0]):
                yield batches.popleft(), get_result
            elif len(batches[0]) > 1:
                backend.tokens_per_batch = sum(len(window.token_ids) for window in batches[0]) // 2
                batches = deque(backend.iter_batches(list(chain(*batches))))
            else:
                raise EncoderError(
                    "The GPU has too little free memory for a single text. Stop other processes "
                    "that use it, or set CUDA_VISIBLE_DEVICES to an empty string to use the CPU."
                )


@torch.inference_mode()
def _enqueue_batch(backend: Backend, batch: list[Window]) -> Callable[[], np.ndarray] | None:
    try:
        sums = backend.compute_span_sums(batch).to("cpu", non_blocking=True)
    except torch.OutOfMemoryError:
        return None  # the traceback references the batch's tensors, so retry outside this block
    copy_event = torch.get_device_module(backend.device).Event()
    copy_event.record()

    def get_result() -> np.ndarray:
        copy_event.synchronize()
        return sums.numpy()

    return get_result


@lru_cache(maxsize=1)
def _get_executor(thread_count: int, _process_id: int) -> ThreadPoolExecutor:
    """Return a pool of single-threaded torch workers. A forked process gets a new pool."""
    # Freeing a block this large raises glibc's mmap threshold, so batches reuse heap memory.
    torch.empty(30 << 20, dtype=torch.uint8)
    barrier = Barrier(thread_count)

    def disable_intra_op_parallelism(_: int) -> None:
        torch.get_num_threads()  # a thread's first torch call would overwrite the setting below
        torch.set_num_threads(1)
        barrier.wait()

    executor = ThreadPoolExecutor(thread_count, "encoder")
    list(executor.map(disable_intra_op_parallelism, range(thread_count)))
    torch.set_num_threads(thread_count)  # new threads inherit the last value that was set
    return executor
