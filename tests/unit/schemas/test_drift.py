"""Renamed fields must read and write the keys of release 0.1.0."""

import json
from datetime import date

from protorad_schemas.drift import DriftState, RunProfile

STATE_JSON = """{
  "format": 1, "commits": 7, "newest_run": "run-7", "volume_from": "2025-01-02", "resting": true,
  "tracks": {"positive/effusion": {
    "basis": "2", "borrowed": true,
    "normal": {"count": 500.0, "totals": [100.0]},
    "former": {"count": 400.0, "totals": [20.0]},
    "waiting": {"count": 6.0, "totals": [1.0]}, "waiting_runs": ["run-7"],
    "leaning": {"count": 50.0, "totals": [15.0]},
    "held": {"count": 40.0, "totals": [9.0]},
    "alarm": {
      "since": "2025-01-05", "p_value": 0.0001, "runs": ["run-6"], "batches": 2,
      "sums": {"count": 200.0, "totals": [80.0]}
    },
    "trend": [0.2, 0.4], "reports": 200, "baseline": 0.2
  }},
  "days": [{
    "date": "2025-01-06", "reports": 40, "runs": 3, "ends_silence": true, "expected": 201.5,
    "p_value": 0.001
  }]
}"""
PROFILE_JSON = """{
  "run": "run-7", "time": "2025-01-06T02:00:00Z", "history": false, "reports": 2, "quarantined": 1,
  "profile": [{
    "signal": "length", "subject": "", "basis": "a1",
    "sums": {"count": 2.0, "totals": [10.0], "squares": [50.5]}
  }]
}"""


def test_drift_state_round_trips_release_json():
    state = DriftState.model_validate_json(STATE_JSON)
    assert json.loads(state.model_dump_json(exclude_defaults=True)) == json.loads(STATE_JSON)


def test_release_keys_load_into_renamed_fields():
    state = DriftState.model_validate_json(STATE_JSON)
    signal = state.signals["positive/effusion"]
    assert state.commit_number == 7
    assert state.volume_baseline_start == date(2025, 1, 2)
    assert state.days[0].report_count == 40
    assert state.days[0].run_count == 3
    assert signal.baseline_sample.count == 500
    assert signal.previous_baseline.count == 400
    assert signal.pending.count == 6
    assert signal.inconclusive.count == 50
    assert signal.excluded.count == 40
    assert signal.baseline_value == 0.2


def test_run_profile_round_trips_release_json():
    profile = RunProfile.model_validate_json(PROFILE_JSON)
    assert json.loads(profile.model_dump_json()) == json.loads(PROFILE_JSON)


def test_adding_run_profiles_sums_each_signal():
    profile = RunProfile.model_validate_json(PROFILE_JSON)
    (item,) = (profile + profile).profile
    assert item.sample.count == 4
    assert item.sample.totals == (20,)
    assert item.sample.squares == (101,)
