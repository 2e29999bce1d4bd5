"""Joining of continued messages (DSC, MSH-14) and segments (ADD), per HL7 v2 section 2.10.2."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile

from protorad_tasks.ingestion.readers import limits
from protorad_tasks.ingestion.readers.hl7.framing import get_header_value

type _Pointer = tuple[str, str, str]  # sending application, sending facility, continuation pointer

# A missing or extra field shifts the acknowledgment type or the HL7 version into MSH-14.
_SHIFTED_VALUE = re.compile(r"AL|NE|ER|SU|2\.\d(?:\.\d)?")
_CONTENT_SEGMENT_IDS = ("OBX", "NTE", "ADD")


@dataclass(eq=False)
class _Chain:
    """Consecutive fragments. `start` and `end` point to the missing neighbours, if any."""

    fragments: list[list[str]]
    length: int
    start: _Pointer | None
    end: _Pointer | None

    def extend(self, successor: _Chain) -> None:
        self.fragments += successor.fragments
        self.length += successor.length
        self.end = successor.end
        if self.length > limits.MAX_RECORD_LENGTH:
            raise limits.build_record_length_error("A continued message")


class FragmentAssembler:
    """Joins the fragments of a file, in any order and with other messages between them."""

    def __init__(self) -> None:
        self._incomplete_chains: dict[_Chain, None] = {}  # an ordered set
        self._chain_by_start: dict[_Pointer | None, _Chain] = {}
        self._chain_by_end: dict[_Pointer | None, _Chain] = {}

    def add_message(self, segments: list[str]) -> list[str] | None:
        """Return the segments of the message that `segments` completes, if any."""
        chain = _build_chain(segments)
        if chain.start and (predecessor := self._chain_by_end.get(chain.start)):
            self._remove_chain(predecessor)
            predecessor.extend(chain)
            chain = predecessor
        if chain.end and (successor := self._chain_by_start.get(chain.end)):
            self._remove_chain(successor)
            chain.extend(successor)
        if not (chain.start or chain.end):
            return _join_fragments(chain.fragments)
        self._incomplete_chains[chain] = None
        self._chain_by_start[chain.start] = self._chain_by_end[chain.end] = chain
        return None

    def iter_incomplete_messages(self) -> Iterator[list[str]]:
        return (_join_fragments(chain.fragments) for chain in self._incomplete_chains)

    def _remove_chain(self, chain: _Chain) -> None:
        del self._incomplete_chains[chain]
        # A fragment that was sent twice has taken over its first copy's pointer.
        if self._chain_by_start.get(chain.start) is chain:
            del self._chain_by_start[chain.start]
        if self._chain_by_end.get(chain.end) is chain:
            del self._chain_by_end[chain.end]


def _build_chain(segments: list[str]) -> _Chain:
    header = segments[0]
    sender = (get_header_value(header, 3), get_header_value(header, 4))
    start = get_header_value(header, 14)
    dsc = next((segment for segment in segments if segment.startswith("DSC")), "DSC")
    end = "".join(dsc.split(header[3])[1:2]).partition(header[4])[0].strip(' "')
    return _Chain(
        [[segment for segment in segments if not segment.startswith("DSC")]],
        sum(map(len, segments)),
        (*sender, start) if start and not _SHIFTED_VALUE.fullmatch(start) else None,
        (*sender, end) if end else None,
    )


def _join_fragments(fragments: list[list[str]]) -> list[str]:
    """Drop the headers that later fragments repeat, and append each ADD to its predecessor."""
    headers = {segment for segment in fragments[0] if not segment.startswith(_CONTENT_SEGMENT_IDS)}
    segments = list(fragments[0])
    for fragment in fragments[1:]:
        segments += dropwhile(headers.__contains__, fragment[1:])
    parts: list[list[str]] = []  # lists of parts: repeated concatenation is quadratic
    for segment in segments:
        if segment.startswith("ADD"):
            parts[-1].append(segment[4:])
        else:
            parts.append([segment])
    return ["".join(segment_parts) for segment_parts in parts]
