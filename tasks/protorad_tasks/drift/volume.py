"""Tests of an institution's daily volume and missed days, by the UTC date of each run."""

import math
from collections import defaultdict
from collections.abc import Sequence
from datetime import date, timedelta
from itertools import pairwise
from statistics import fmean, median

import scipy

from protorad_schemas.drift import DailyVolume, DriftState, RunProfile
from protorad_tasks.drift.signals import MIN_REPORT_COUNT, SILENCE_ALPHA, VOLUME_ALPHA

RETAINED_DAY_COUNT = 56
MIN_BASELINE_DAY_COUNT = 14
MIN_MISSED_DAY_COUNT = 2
# Applied to the baseline's minimum and maximum, so that a holiday is treated like a Sunday.
MIN_VOLUME_RATIO = 2
_ONE_DAY = timedelta(days=1)


def record_volume(state: DriftState, profile: RunProfile, institution_count: int) -> None:
    today = profile.time.date()
    if not state.days or state.days[-1].date < today:
        was_silent = detect_silence(state, today - _ONE_DAY, institution_count) is not None
        if state.days:
            state.days[-1] = _evaluate_last_day(state, institution_count, is_complete=True)
        days = [*state.days, DailyVolume(date=today, ends_silence=was_silent)]
        # Retain the baseline days as well as the latest days, however long an alert lasts.
        baseline = [day for day in days if day.expected_count is None][-RETAINED_DAY_COUNT:]
        retained_dates = {day.date for day in baseline + days[-RETAINED_DAY_COUNT:]}
        state.days = [day for day in days if day.date in retained_dates]
        state.is_silence_accepted = False
    state.days[-1].report_count += profile.reports + profile.quarantined
    state.days[-1].run_count += 1


def compute_runs_per_day(state: DriftState) -> float:
    return median([day.run_count for day in state.days[:-1]] or [1])


def list_outlier_days(state: DriftState, today: date, institution_count: int) -> list[DailyVolume]:
    """Return the trailing sequence of days with an anomalous volume."""
    if not state.days:
        return []
    *days, last_day = state.days
    is_complete = last_day.date < today or last_day.run_count >= compute_runs_per_day(state)
    last_day = _evaluate_last_day(state, institution_count, is_complete=is_complete)
    if is_complete or last_day.expected_count is not None:
        days.append(last_day)
    start = max((i + 1 for i, day in enumerate(days) if day.expected_count is None), default=0)
    return days[start:]


def detect_silence(state: DriftState, today: date, institution_count: int) -> float | None:
    """Return the p-value of the missed delivery days if it is significant, otherwise None."""
    if state.is_silence_accepted or not state.days:
        return None
    weekdays = {day.date.weekday() for day in state.days}

    def count_delivery_days(after: date, through: date) -> int:
        weeks, remainder = divmod((through - after).days, 7)
        extra_days = sum((after.weekday() + n) % 7 in weekdays for n in range(1, remainder + 1))
        return weeks * len(weekdays) + extra_days

    missed_count = count_delivery_days(state.days[-1].date, today)
    if missed_count < MIN_MISSED_DAY_COUNT:
        return None
    pairs = pairwise(state.days[-RETAINED_DAY_COUNT:])
    gaps = [count_delivery_days(a.date, b.date - _ONE_DAY) for a, b in pairs if not b.ends_silence]
    # The daily delivery probability is estimated from those gaps, so the tail is beta-geometric.
    a = len(gaps) + 1
    b = sum(gaps) + 1
    p_value = math.exp(scipy.special.betaln(a, b + missed_count) - scipy.special.betaln(a, b))
    return p_value if p_value <= SILENCE_ALPHA / institution_count else None


def accept_volume_change(state: DriftState, today: date, institution_count: int) -> None:
    if outlier_days := list_outlier_days(state, today, institution_count):
        state.volume_baseline_start = outlier_days[0].date
        for day in state.days:
            if day.date >= state.volume_baseline_start:
                day.expected_count = day.p_value = None
    state.is_silence_accepted |= detect_silence(state, today, institution_count) is not None


def _evaluate_last_day(
    state: DriftState, institution_count: int, *, is_complete: bool
) -> DailyVolume:
    """Return the last day, with `expected_count` set if anomalous. Only a complete day is low."""
    *earlier_days, day = state.days
    start = state.volume_baseline_start
    baseline = [d for d in earlier_days if d.expected_count is None and d.date >= start]
    weekdays = {d.date.weekday() for d in baseline}
    if len(baseline) < MIN_BASELINE_DAY_COUNT or day.date.weekday() not in weekdays:
        return day
    counts = [d.report_count for d in baseline]
    count: float = day.report_count
    if not is_complete or count * MIN_VOLUME_RATIO > min(counts):
        # A high count is normalized by the interval since the previous delivery.
        median_interval = median((b.date - a.date).days for a, b in pairwise(baseline))
        count /= max(1, (day.date - earlier_days[-1].date).days / median_interval)
        if count < MIN_VOLUME_RATIO * max(counts):
            return day
    expected, p_value = _test_count(baseline, day.date.weekday(), count)
    difference = abs(day.report_count - expected)
    if p_value > VOLUME_ALPHA / institution_count or difference < MIN_REPORT_COUNT:
        return day
    return day.model_copy(update={"expected_count": expected, "p_value": p_value})


def _test_count(baseline: Sequence[DailyVolume], weekday: int, count: float) -> tuple[float, float]:
    """Return the weekday's geometric mean, and the two-sided t-test p-value of the log count."""
    log_counts = defaultdict(list)
    for day in baseline:
        log_counts[day.date.weekday()].append(math.log(day.report_count))
    degrees_of_freedom = len(baseline) - len(log_counts)
    squared_error = sum((x - fmean(group)) ** 2 for group in log_counts.values() for x in group)
    expected = math.exp(fmean(log_counts[weekday]))
    variance = max(squared_error / degrees_of_freedom, 1 / expected)  # at least Poisson's
    standard_error = math.sqrt(variance * (1 + 1 / len(log_counts[weekday])))
    t_statistic = abs(math.log(count / expected)) / standard_error
    return expected, 2 * float(scipy.special.stdtr(degrees_of_freedom, -t_statistic))
