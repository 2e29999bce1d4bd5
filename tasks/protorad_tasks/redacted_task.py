"""Decorators for Prefect tasks that keep identifiers out of Prefect's logs and database."""

import inspect
import time
from annotationlib import Format
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, cast

import polars as pl
from prefect import get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.utilities.annotations import quote

from protorad_schemas.errors import TransientError, redact_exception
from protorad_tasks.progress import get_active_tracker

RETRY_DELAYS_SECONDS: list[float] = [1, 5, 20]


def redacted_task[**P, R](
    name: str, *, retry: bool = False, **options: Any
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Create a task that neither persists nor caches its result, and redacts its exceptions.

    With `retry`, a `TransientError` is retried after each of `RETRY_DELAYS_SECONDS`.
    """
    if retry:
        options.update(
            retries=len(RETRY_DELAYS_SECONDS),
            retry_delay_seconds=RETRY_DELAYS_SECONDS,
            retry_condition_fn=lambda _task, _run, state: isinstance(state.data, TransientError),
        )

    def decorator(function: Callable[P, R]) -> Callable[P, R]:
        @wraps(function)
        def call_redacted(*args: P.args, **kwargs: P.kwargs) -> R:
            try:
                return function(*args, **kwargs)
            except Exception as error:
                redacted = redact_exception(error)
            # Raised outside the handler, so that the original does not become its `__context__`.
            raise redacted from None

        # Prefect would evaluate the annotations, which fails for a TYPE_CHECKING import.
        signature = inspect.signature(function, annotation_format=Format.STRING)
        vars(call_redacted)["__signature__"] = signature
        create_task = task(name=name, persist_result=False, cache_policy=NO_CACHE, **options)
        return cast(Callable[P, R], create_task(call_redacted))

    return decorator


def stage_task[**P, R](name: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Create a redacted task that reports progress, and logs its duration and row counts.

    It must run under an active `InstitutionTracker`. `name` is its key in the run summary.
    """

    def decorator(function: Callable[P, R]) -> Callable[P, R]:
        @redacted_task(name)
        @wraps(function)
        def run_stage(*args: Any, **kwargs: Any) -> R:
            tracker = get_active_tracker()
            tracker.report_stage(name)
            start_time = time.perf_counter()
            result = function(*args, **kwargs)
            seconds = time.perf_counter() - start_time
            tracker.stage_seconds[name] += seconds
            outputs = result if isinstance(result, tuple) else [result]
            get_run_logger().info(
                "institution=%s stage=%r seconds=%.3f input_rows=%s output_rows=%s",
                *(tracker.institution, name, seconds, _count_rows(args), _count_rows(outputs)),
            )
            return result

        @wraps(function)
        def call_stage(*args: P.args, **kwargs: P.kwargs) -> R:
            # Prefect searches each argument for upstream results, which are always frames here.
            # `quote` stops it from traversing models and file lists.
            arguments = [arg if isinstance(arg, pl.DataFrame) else quote(arg) for arg in args]
            return run_stage(*arguments, **kwargs)

        return call_stage

    return decorator


def _count_rows(values: Iterable[object]) -> list[int]:
    return [value.height for value in values if isinstance(value, pl.DataFrame)]
