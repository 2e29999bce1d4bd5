"""The versions of one report, and the rules that select the current one and its addenda."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cmp_to_key

from protorad_schemas.tables import PATIENT_COLUMNS
from protorad_tasks.ingestion.dates import DAY_FIRST_REMEDY, Order, compare_dates
from protorad_tasks.ingestion.patients import Identifier, parse_identifiers
from protorad_tasks.ingestion.status import (
    ADDENDUM,
    CANCELLED,
    CORRECTED,
    FINAL,
    FINALIZED_WITHOUT_TEXT,
    PRELIMINARY,
    UNKNOWN,
)

MAX_VERSION_COUNT = 100
AMBIGUOUS_DATE_PROBLEM = f"its date may be before or after another version's; {DAY_FIRST_REMEDY}"
PATIENT_CONFLICT_PROBLEM = (
    "conflict: another patient has a report with this report_id; give each report its own ID, "
    "or send the correct version with the status `corrected`"
)
UNKNOWN_STATUS_PROBLEM = (
    "its report_status is unknown, and decides which version is current; map it under the "
    "institution's `statuses` in protorad.yaml"
)
REINSTATED_PROBLEM = (
    "a row that arrived later makes this superseded version current; "
    "run `protorad quarantine --retry` to read it again"
)
VERSION_COUNT_PROBLEM = (
    f"its report_id has more than {MAX_VERSION_COUNT} versions; use a column of unique IDs"
)
_RANKS = {PRELIMINARY: 0, FINAL: 1, CORRECTED: 2}
_SUPPLEMENT_STATUSES = (ADDENDUM, FINALIZED_WITHOUT_TEXT)


@dataclass(slots=True, eq=False, repr=False)
class Version:
    """An arriving row or a stored link. The fields before `sequence` are columns of LINKS."""

    report_id: str
    report_namespace: str | None
    revision: str
    report_status: str
    source_status: str | None
    report_date: str | None
    report_version: int | None
    history: bool
    patient: str | None
    patient_id: str | None
    patient_authority: str | None
    patient_identifiers: str | None
    source: str | None  # None in a link of release 0.1.0
    file: str | None
    row: int
    image: str | None
    truncated_row: int | None
    stood: bool
    parts: list[str] | None
    sequence: int  # the arrival order; a resent version takes that of its first arrival
    shard: int | None = None  # of a stored link
    index: int | None = None  # of an arriving row in its batch
    problem: str | None = None
    is_linked: bool = False  # whether an arriving row is to be stored in LINKS

    def copy_patient(self, other: Version, *, keep_identifiers: bool) -> None:
        identifiers = self.patient_identifiers if keep_identifiers else None
        for name in PATIENT_COLUMNS:
            setattr(self, name, getattr(other, name))
        self.patient_identifiers = identifiers or other.patient_identifiers

    def has_same_patient(self, other: Version) -> bool:
        """A version without a patient is compatible with any other."""
        if not self.patient or not other.patient:
            return True
        if self.patient_id == other.patient_id:
            return len({self.patient_authority, other.patient_authority} - {None}) < 2
        return self._is_listed_in(other) or other._is_listed_in(self)

    def _is_listed_in(self, other: Version) -> bool:
        identifiers = parse_identifiers(other.patient_identifiers)
        if not self.patient_authority:
            return any(identifier.value == self.patient_id for identifier in identifiers)
        return Identifier(self.patient_id or "", self.patient_authority) in identifiers


class ReportHistory:
    """The state of one report after its stored `links`, which are in arrival order.

    Attributes:
        current: The current version, which may be a cancellation and is never an addendum.
        owner: A version that has the report's patient.
        requeued: The stored versions that must be read again, each with its `problem`.
    """

    def __init__(self, links: Sequence[Version], day_first: bool | None) -> None:
        self.current: Version | None = None
        self.owner: Version | None = None
        self.requeued: list[Version] = []
        self._day_first = day_first
        self._versions: dict[tuple[str, str], Version] = {}  # the latest by revision and status
        self._linked_keys = {_get_link_key(link) for link in links}
        self._patients: set[str | None] = set()
        # Release 0.1.0 stored an addendum or an unknown status as a final or corrected version.
        self._legacy_keys = {(v.revision, v.report_date) for v in links if v.source is None}
        for link in links:
            if not link.stood and (earlier := self._get_earlier_copy(link)):
                link.sequence = earlier.sequence
            self._record_version(link, is_current=link.stood)

    def add_version(self, new: Version) -> None:
        """Apply an arriving version, or set its `problem`."""
        status = new.report_status
        if status in (ADDENDUM, UNKNOWN) and (new.revision, new.report_date) in self._legacy_keys:
            return
        is_other_patient = bool(self.owner and not new.has_same_patient(self.owner))
        if self.owner and not is_other_patient:
            new.copy_patient(self.owner, keep_identifiers=True)
        earlier = self._get_earlier_copy(new)
        if earlier and not self._is_revert(new, earlier):
            new.sequence = earlier.sequence
        is_current = self._supersedes_current(new)
        if is_other_patient and status == CANCELLED and new.patient in self._patients:
            is_current = False  # it withdraws the version whose patient was corrected
        elif is_other_patient and not self._is_patient_corrected(new, earlier, is_current):
            new.problem = PATIENT_CONFLICT_PROBLEM
        elif is_current is None and not earlier:
            new.problem = AMBIGUOUS_DATE_PROBLEM
        elif not is_current and self._is_undecided(new, self.current):
            new.problem = UNKNOWN_STATUS_PROBLEM
        elif not earlier and len(self._versions) >= MAX_VERSION_COUNT:
            new.problem = VERSION_COUNT_PROBLEM
        if new.problem:
            return
        if is_current and self.current and self._is_undecided(self.current, new):
            self._quarantine_version(self.current, UNKNOWN_STATUS_PROBLEM)
        is_completion = new.truncated_row is not None
        new.is_linked = is_completion or _get_link_key(new) not in self._linked_keys
        self._linked_keys.add(_get_link_key(new))
        self._record_version(new, is_current=bool(is_current))
        if new.is_linked and (is_completion or status in (CANCELLED, FINALIZED_WITHOUT_TEXT)):
            self._reinstate_versions()

    def list_current_parts(self) -> list[Version]:
        """Return the current version, unless it is a cancellation, and then its addenda."""
        addenda = [v for v in self._list_versions(ADDENDUM) if not self._is_replaced_addendum(v)]
        addenda.sort(key=cmp_to_key(lambda a, b: 1 if self._is_later(a, b) else -1))
        if self.current is None or self.current.report_status == CANCELLED:
            return addenda
        return [self.current, *addenda]

    def _record_version(self, version: Version, *, is_current: bool) -> None:
        key = (version.revision, version.report_status)
        earlier = self._versions.setdefault(key, version)
        is_later = earlier is not version and self._compare(version, earlier) == Order.LATER
        if is_current or (is_later and version.has_same_patient(earlier)):
            self._versions[key] = version
        if is_current:
            self.current = version
        if version.patient and (is_current or not self.owner):
            self.owner = version
        self._patients.add(version.patient)

    def _reinstate_versions(self) -> None:
        """Reconsider the superseded versions, after the one that superseded them lost its rank."""
        for version in list(self._versions.values()):
            is_eligible = version.report_status in _RANKS and version is not self.current
            has_same_patient = not self.owner or version.has_same_patient(self.owner)
            if is_eligible and has_same_patient and self._supersedes_current(version):
                if version.index is None:  # its text is not stored
                    self._quarantine_version(version, REINSTATED_PROBLEM)
                else:
                    self.current = version

    def _quarantine_version(self, version: Version, problem: str) -> None:
        if version.index is None and version.source and not version.problem:
            self.requeued.append(version)
        version.problem = problem
        self._versions.pop((version.revision, version.report_status), None)

    def _list_versions(self, status: str) -> list[Version]:
        return [version for version in self._versions.values() if version.report_status == status]

    def _get_earlier_copy(self, new: Version) -> Version | None:
        earlier = self._versions.get((new.revision, new.report_status))
        return earlier if earlier and new.has_same_patient(earlier) else None

    def _is_revert(self, new: Version, earlier: Version) -> bool:
        """Whether a repeated text is a new version and not a resend, if the dates cannot tell."""
        current = self.current
        if not current or current is earlier or not earlier.source:
            return False
        if new.source == earlier.source == current.source:
            return new.row > current.row > earlier.row
        is_reread = (new.file, new.row) == (earlier.file, earlier.row) and new.file != current.file
        return new.report_status == current.report_status == CORRECTED and not is_reread

    def _supersedes_current(self, new: Version) -> bool | None:
        """Compare by origin, counter, status, date and arrival. None if `day_first` decides."""
        current = self.current
        if new.report_status in _SUPPLEMENT_STATUSES or self._is_cancelled(new):
            return False
        if current is None:
            return True
        if new.history and not current.history:
            return False
        if order := _compare_counters(new, current):
            return order == Order.LATER
        status, current_status = self._get_status(new), self._get_status(current)
        if self._is_undecided(new, current):
            return False
        if self._is_undecided(current, new):
            return True
        if status != current_status and {status, current_status} <= _RANKS.keys():
            return _RANKS[status] > _RANKS[current_status]
        order = self._compare(new, current)
        if order == Order.AMBIGUOUS:
            return None
        if order == Order.EQUAL and status == CANCELLED != current_status:
            return True
        return self._is_later(new, current)

    def _is_cancelled(self, version: Version) -> bool:
        """A cancellation often repeats the date of the report that it cancels, so it wins a tie."""
        return version.report_status != CANCELLED and any(
            self._is_later(cancellation, version)
            or self._compare(cancellation, version) == Order.EQUAL
            for cancellation in self._list_versions(CANCELLED)
            if cancellation.has_same_patient(version) and cancellation.history <= version.history
        )

    def _is_undecided(self, version: Version, other: Version | None) -> bool:
        """Whether the meaning of an unknown status of `version` decides between it and `other`."""
        if version.report_status != UNKNOWN or not other or _compare_counters(version, other):
            return False
        if other.report_status == UNKNOWN:
            words = {(v.source_status or "").casefold() for v in (version, other)}
            return len(words) > 1 and version is not self.current
        is_earlier = self._compare(version, other) == Order.EARLIER
        is_comparable = self._get_status(other) == PRELIMINARY or self._is_cancelled(version)
        return not is_earlier and not is_comparable

    def _is_patient_corrected(
        self, new: Version, earlier: Version | None, is_current: bool | None
    ) -> bool:
        """Whether a correction explains why `new` has another patient than the report."""
        if is_current:
            replaced = self.current or self.owner
            return replaced is not None and self._corrects_patient(new, replaced)
        return earlier is not None or any(
            self._corrects_patient(version, new)
            for version in self._versions.values()
            if self.owner and version.patient == self.owner.patient
        )

    def _corrects_patient(self, later: Version, earlier: Version) -> bool:
        order = self._compare(later, earlier)
        if order in (Order.EARLIER, Order.AMBIGUOUS):
            return False
        is_finalized = (earlier.report_status, later.report_status) == (PRELIMINARY, FINAL)
        return (
            later.report_status == CORRECTED
            or earlier.report_status == CANCELLED
            or _compare_counters(later, earlier) is not None
            or (later.revision == earlier.revision and (order == Order.LATER or is_finalized))
        )

    def _is_replaced_addendum(self, addendum: Version) -> bool:
        """A cancellation removes earlier addenda, and a correction is taken to include them."""
        current = self.current
        if current is None or self._is_cancelled(addendum):
            return current is not None
        is_complete = current.report_status in (CORRECTED, CANCELLED)
        can_replace = is_complete or _compare_counters(current, addendum) is not None
        return can_replace and self._is_later(current, addendum)

    def _get_status(self, version: Version) -> str:
        """Return the status after any later update that finalizes a preliminary version."""
        is_finalized = version.report_status == PRELIMINARY and any(
            self._is_later(update, version)
            for update in self._list_versions(FINALIZED_WITHOUT_TEXT)
        )
        return FINAL if is_finalized else version.report_status

    def _compare(self, first: Version, second: Version) -> Order:
        return _compare_counters(first, second) or compare_dates(
            first.report_date, second.report_date, self._day_first
        )

    def _is_later(self, first: Version, second: Version) -> bool:
        order = self._compare(first, second)
        if order in (Order.EQUAL, Order.UNDATED):
            return first.sequence > second.sequence
        return order == Order.LATER


def _compare_counters(first: Version, second: Version) -> Order | None:
    """Return None unless both versions have a `report_version`, and the two differ."""
    if first.report_version is None or second.report_version in (None, first.report_version):
        return None
    return Order.LATER if first.report_version > (second.report_version or 0) else Order.EARLIER


def _get_link_key(version: Version) -> tuple[object, ...]:
    """Return all that a link adds to a report's history."""
    identity = (version.report_namespace, version.patient, version.patient_identifiers)
    order = (version.report_status, version.report_date, version.report_version)
    return version.revision, *order, *identity
