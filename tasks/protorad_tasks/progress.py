"""Progress reports and stage timings. Like logging, they are ambient, and no stage reads them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Self

from protorad_schemas.summary import BackfillPreview, InstitutionOutcome

# The arguments are those of `report_progress`.
type ProgressCallback = Callable[[str, str, int, int], None]

progress_callback: ContextVar[ProgressCallback] = ContextVar("progress", default=lambda *_: None)
profile_callback: ContextVar[Callable[[BackfillPreview], None]] = ContextVar(
    "backfill profile", default=lambda _: None
)


def report_progress(subject: str, stage: str, done: int = 0, total: int = 0) -> None:
    """Update the command line's progress display, if any. A `total` of 0 means unknown."""
    progress_callback.get()(subject, stage, done, total)


def report_profile(profile: BackfillPreview) -> None:
    profile_callback.get()(profile)


class InstitutionTracker:
    """One institution's counts and stage timings in a run, accumulated across retries."""

    def __init__(self, institution: str) -> None:
        self.institution = institution
        self.outcome = InstitutionOutcome()
        self.profile: BackfillPreview | None = None
        self.stage_seconds: dict[str, float] = defaultdict(float)
        self.done_count = self.total_count = 0

    @contextmanager
    def activate(self) -> Iterator[Self]:
        """Receive the timings of stages in the block. A nested tracker continues the progress."""
        outer = _active_tracker.get(self)
        self.done_count = outer.done_count
        self.total_count = outer.total_count
        with _active_tracker.set(self):
            yield self

    def reset_progress(self, total_count: int) -> None:
        self.done_count = 0
        self.total_count = total_count

    def report_stage(self, stage: str) -> None:
        report_progress(self.institution, stage, self.done_count, self.total_count)

    def add_seconds(self, stage_seconds: Mapping[str, float]) -> None:
        for stage, seconds in stage_seconds.items():
            self.stage_seconds[stage] += seconds


_active_tracker: ContextVar[InstitutionTracker] = ContextVar("tracker")


# A task must not refer to the variable itself, because Dask pickles the globals that a task uses.
def get_active_tracker() -> InstitutionTracker:
    return _active_tracker.get()
