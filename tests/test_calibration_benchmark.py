"""The calibration benchmark's bookkeeping: failures, kept files, paired ratios and targets."""

import numpy as np
import pytest

import eclmap
from benchmarks.calibration.cases import CASES, simulate_study
from benchmarks.calibration.records import Record, Task, append_record, read_records
from benchmarks.calibration.report import format_report
from benchmarks.calibration.summary import summarize_cases
from benchmarks.calibration.trials import run_task


def make_record(case, seed, metrics, part="pilot"):
    return Record(Task(case, seed, part), metrics, None if metrics else "goodness: misfit", 0.1)


@pytest.mark.parametrize(
    ("error", "expected"),
    [(eclmap.InputError("no eclipse"), "refused: no eclipse"), (KeyError(1), "exception: KeyError(1)")],
)
def test_failed_fit_is_recorded(monkeypatch, tmp_path, error, expected):
    def raise_error(*arguments, **options):
        raise error

    monkeypatch.setattr("benchmarks.calibration.trials.run_pilot", raise_error)
    record = run_task(Task("hst", 0, "pilot"))
    assert record.failure == expected and not record.metrics
    append_record(tmp_path / "kept.jsonl", record)
    assert read_records([tmp_path / "kept.jsonl"]) == {record.task: record}


def test_report_pairs_baseline_and_excludes_failures_from_coverage():
    records = [
        make_record("flares", 0, {"depth 68": 1, "depth error": 30}),
        make_record("flares", 1, {"depth 68": 0, "depth error": 900}),
        make_record("flares", 2, {}),
    ]
    baseline = [
        make_record("flares", 0, {"depth error": 50}),
        make_record("flares", 1, {}),
        make_record("flares", 2, {"depth error": 700}),
    ]
    report = format_report(summarize_cases(records, {record.task: record for record in baseline}))
    assert report.split("## Missed targets: 3 of 3 measured\n\n")[1].splitlines() == [
        "- flares: 68% coverage of depth is 50.0%, below 60.0%",
        "- flares: the rate of no number is 33.3%, above 3.0%",
        "- flares: the depth's error over the baseline's is 0.60, above 0.50",
    ]


def test_true_detections_are_not_false_alarms():
    alarms = {"transient": 1, "check visit-agreement": 1}
    records = [make_record(case, 0, alarms) for case in ("flares", "variable-depth")]
    records.append(make_record("variable-depth", 0, dict.fromkeys(alarms, 0), part="null"))
    flares, variable = summarize_cases(records, {})
    assert np.isnan(flares.false_transient_rate) and flares.false_disagreement_rate == 1
    assert variable.false_transient_rate == 1 and variable.false_disagreement_rate == 0


@pytest.mark.parametrize("case", [name for name, case in CASES.items() if len(case.planet_indices) > 1])
def test_simulated_case_is_a_valid_light_curve(case):
    for visit in simulate_study(case, 4, with_map=False).visits:
        assert (np.diff(visit["time"]) > 0).all()
        assert 0.003 < np.ptp(visit["flux"]) < 0.03


@pytest.mark.slow
def test_varying_visits_disagree_and_their_null_twin_does_not():
    pilot, twin = (run_task(Task("variable-depth", 0, part)).metrics for part in ("pilot", "null"))
    assert (pilot["check visit-agreement"], twin["check visit-agreement"]) == (1, 0)
    assert {"depth 68", "hotspot_lat 95", "cells width", "map", "transient"} <= pilot.keys()
