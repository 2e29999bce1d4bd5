"""Terminal output: messages and progress go to standard error, data to standard output."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

EXIT_PARTIAL_FAILURE = 3

_stderr = Console(stderr=True, markup=False, highlight=False, emoji=False)


def print_message(message: str, style: str | None = None) -> None:
    _stderr.print(_sanitize_text(message), style=style, soft_wrap=True)


def print_warning(message: str) -> None:
    print_message(message, style="yellow")


def print_output(text: str) -> None:
    print(_sanitize_text(text))


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], *, text_column_count: int = 1
) -> None:
    """Left-align the first `text_column_count` columns, and right-align the others."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, title in enumerate(header):
        is_text = index < text_column_count
        table.add_column(title, justify="left" if is_text else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(_format_cell, row))
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 10_000  # keeps each row on one line, for grep
    console.print(table)


@contextmanager
def display_progress(title: str) -> Iterator[Callable[..., None]]:
    """Yield a callback `(subject, stage, done, total)`. Without a terminal it prints lines."""
    text_column = TextColumn("{task.description}", markup=False)
    columns = (SpinnerColumn(), BarColumn(20), TimeElapsedColumn(), text_column)
    bar = Progress(*columns, console=_stderr, transient=True, disable=not _stderr.is_terminal)
    task_id = bar.add_task(title, total=None)
    printed_lines = set()

    def update_progress(subject: str, stage: str, done: int, total: int) -> None:
        line = f"{subject}: {done:,} of {total:,}"
        description = _sanitize_text(f"{line}, {stage}" if total else f"{subject}: {stage}")
        bar.update(task_id, description=description, completed=done, total=total or None)
        if bar.disable and done and line not in printed_lines:
            printed_lines.add(line)
            print_message(line)

    if bar.disable:
        print_message(title)
    with bar:
        yield update_progress


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.2f}"
    if isinstance(value, int):
        return f"{value:,}"
    return "-" if value is None else _sanitize_text(str(value))


def _sanitize_text(text: str) -> str:
    """Replace control characters, so that a file name cannot inject terminal escape sequences."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "?", text)
