"""Patient identifiers with their assigning authorities, and the pseudonyms that they determine."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import polars as pl

from protorad_schemas.erasure import ErasureList
from protorad_storage.lake.commit_log import CommitLog


class Identifier(NamedTuple):
    value: str
    authority: str  # empty if the source names none

    @property
    def is_distinctive(self) -> bool:
        """Whether it can link two rows. A placeholder such as 999-99-9999 or UNKNOWN cannot."""
        characters = set(re.findall(r"\w", self.value))
        return bool(self.authority) and len(characters) > 1 and any(map(str.isdigit, characters))


def normalize_authority(authority: str) -> str:
    return authority.strip().casefold()


def parse_identifiers(lines: str | None) -> list[Identifier]:
    """Parse a `patient_identifiers` value, which has one `value^authority` per line."""
    pairs = (line.partition("^") for line in (lines or "").splitlines())
    return [Identifier(value.strip(), normalize_authority(name)) for value, _, name in pairs]


def add_patient_authority(rows: pl.DataFrame) -> pl.DataFrame:
    """Add `patient_authority`, the authority that `patient_identifiers` gives for `patient_id`."""
    authorities = [
        next((name or None for value, name in parse_identifiers(lines) if value == id_), None)
        for id_, lines in rows["patient_id", "patient_identifiers"].iter_rows()
    ]
    return rows.with_columns(patient_authority=pl.Series(authorities, dtype=pl.String))


def qualify_patients(
    rows: pl.DataFrame,
    commit_log: CommitLog,
    uncommitted_links: Sequence[pl.DataFrame],
    erasure_list: ErasureList,
    pseudonymize: Callable[..., str],
) -> pl.DataFrame:
    """Give equal `patient_id` values under different authorities different pseudonyms.

    The first authority to use a value keeps the pseudonym of the value alone, which rows without an
    authority and existing lakes have. For any other, the pseudonym includes the authority.
    """
    columns = ("patient", "patient_authority")
    keys = rows.select("patient_id", *columns).drop_nulls().unique(maintain_order=True)
    if keys.is_empty():
        return rows
    candidates = {
        (patient, authority): pseudonymize(value, authority)
        for value, patient, authority in keys.iter_rows()
    }
    pseudonyms = pl.Series([*keys["patient"], *candidates.values()])
    stored = commit_log.authority_index.find_entries(pseudonyms, commit_log.state.shards)
    links = pl.concat(frame.select(columns) for frame in (stored, *uncommitted_links))
    authority_by_patient = dict(links.drop_nulls().iter_rows())
    authority_by_patient |= dict.fromkeys(erasure_list.qualified_patients)
    # If an erased patient's authority is not known, the erasure applies under every authority.
    blocked = set(erasure_list.patients) - set(erasure_list.qualified_patients)
    qualified = {
        (patient, authority): pseudonym
        for (patient, authority), pseudonym in candidates.items()
        if pseudonym in authority_by_patient
        or (
            patient not in blocked
            and authority_by_patient.setdefault(patient, authority) != authority
        )
    }
    patients = [qualified.get(key, key[0]) for key in rows.select(columns).iter_rows()]
    return rows.with_columns(patient=pl.Series(patients, dtype=pl.String))


def match_erased_rows(
    rows: pl.DataFrame, erasure_list: ErasureList, pseudonymize: Callable[..., str]
) -> pl.Expr:
    """Match the `rows` that have an erased pseudonym or any identifier of an erased patient."""
    erased = set(erasure_list.identifiers)
    erased_lines = [
        lines
        for lines in (rows["patient_identifiers"].drop_nulls().unique() if erased else ())
        if any(
            pseudonymize(value) in erased or pseudonymize(value, authority) in erased
            for value, authority in parse_identifiers(lines)
        )
    ]
    has_erased_identifier = pl.col("patient_identifiers").is_in(erased_lines).fill_null(False)
    return erasure_list.matches_patient | has_erased_identifier
