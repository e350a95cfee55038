"""Edits of the study file, including those during which the study changes while the prompt is open."""

from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

import numpy as np
import pytest

from eclmap.errors import InputError
from eclmap.store.selection import Selection
from eclmap.study.identity import identify_run
from eclmap.study.load import load_study
from eclmap_tui.app import model_actions, study_edits
from tests.io.sample_data import TRUE_ORBIT, format_study_toml, simulate_eclipse, write_csv
from tests.observation.test_channel_layout import write_visit_file

COLUMNS = np.array(simulate_eclipse())
FIRST = 'file = "a.csv"'
SECOND = 'file = "b.csv"'


@pytest.fixture
def path(tmp_path):
    write_csv(tmp_path / "a.csv", *COLUMNS)
    write_csv(tmp_path / "b.csv", COLUMNS[0] + 3 * TRUE_ORBIT.period, *COLUMNS[1:])
    (tmp_path / "study.toml").write_text(format_study_toml(FIRST, SECOND))
    return tmp_path / "study.toml"


@pytest.fixture
def callbacks(monkeypatch):
    """The callback of each prompt that has been opened."""
    prompt_callbacks = []
    monkeypatch.setattr(
        study_edits, "ConfirmDialog", lambda question, callback: prompt_callbacks.append(callback)
    )
    for module in (study_edits, model_actions):
        monkeypatch.setattr(
            module, "TextPrompt", lambda title, hint, callback, value: prompt_callbacks.append(callback)
        )
    return prompt_callbacks


def make_watcher(path):
    session = SimpleNamespace(
        source=SimpleNamespace(run=identify_run(load_study(path)), store=Mock()),
        overview=SimpleNamespace(channels=[0], scores={"smooth": {"model": "smooth", "note": None}}),
        selection=Selection("run", "study", 2, 2, a="smooth"),
        results=SimpleNamespace(get_rows=lambda selection, table: []),
        notices=Mock(),
        update_choice=Mock(),
    )
    return SimpleNamespace(session=session, submit_write_task=lambda task, on_success=None: task())


async def test_mask_tracks_file_when_visits_are_reordered(path, callbacks):
    await study_edits.StudyEditor(make_watcher(path), AsyncMock()).confirm_mask([(0, 1.0, 2.0)], "a span")
    path.write_text(format_study_toml(SECOND, f"{FIRST}\nramp = true"))
    callbacks[0]()
    assert [visit.mask for visit in load_study(path).visits] == [(), ((1.0, 2.0),)]


@pytest.mark.parametrize("change", ["study", "data"])
async def test_mask_is_rejected_when_file_is_replaced(path, callbacks, change):
    await study_edits.StudyEditor(make_watcher(path), AsyncMock()).confirm_mask([(0, 1.0, 2.0)], "a span")
    if change == "study":
        path.write_text(format_study_toml(SECOND))
    else:
        write_csv(path.with_name("a.csv"), *COLUMNS[:, 1:])
    with pytest.raises(InputError, match="nothing was written"):
        callbacks[0]()
    assert "mask" not in path.read_text()


async def test_band_skips_visit_added_during_prompt(path, callbacks):
    await study_edits.StudyEditor(make_watcher(path), AsyncMock()).prompt_band()
    path.write_text(format_study_toml('file = "c.csv"', FIRST, SECOND))
    callbacks[0]("5 12")
    assert [visit.band for visit in load_study(path).visits] == [None, (5, 12), (5, 12)]


async def test_note_is_stored_during_refit(path, callbacks):
    watcher = make_watcher(path)
    session = watcher.session
    selection = session.selection
    session.source.store.run_queries.return_value = [SimpleNamespace(to_rows=list)]
    await model_actions.ModelActions(watcher, AsyncMock()).prompt_note()
    session.overview.scores = {}
    callbacks[0]("text")
    session.source.store.set_mark.assert_called_once_with(selection, "smooth", None, "text")


def test_term_is_written_to_every_segment_of_visit(path):
    write_csv(path.with_name("a.csv"), *COLUMNS[:, :300])
    write_csv(path.with_name("c.csv"), *COLUMNS[:, 300:])
    path.write_text(format_study_toml(f"{FIRST}\nramp = true", SECOND, 'file = "c.csv"\nramp = true'))
    study_edits.StudyEditor(make_watcher(path), AsyncMock()).set_term(0, "ramp", "forbid")
    assert [visit.ramp for visit in load_study(path).visits] == [False, None, False]


async def test_mask_is_written_to_section_of_stacked_file(path, callbacks):
    time, flux, error = COLUMNS
    later_time = time + 5 * TRUE_ORBIT.period
    write_csv(path.with_name("a.csv"), np.r_[time, later_time], np.tile(flux, 2), np.tile(error, 2))
    write_csv(path.with_name("b.csv"), time + 9 * TRUE_ORBIT.period, flux, error)
    window = (later_time[3], later_time[8])
    await study_edits.StudyEditor(make_watcher(path), AsyncMock()).confirm_mask(
        [(1, *window), (2, 1.0, 2.0)], "two spans"
    )
    callbacks[0]()
    assert [visit.mask for visit in load_study(path).visits] == [(window,), ((1.0, 2.0),)]


async def test_band_skips_transit_in_other_band(tmp_path, monkeypatch):
    visits = (
        write_visit_file(tmp_path, "other", 1, transit=True) + "\nband = [1, 2]",
        write_visit_file(tmp_path, "eclipse", [4, 5], 1),
        write_visit_file(tmp_path, "same", [4, 5], 2, transit=True),
    )
    (path := tmp_path / "study.toml").write_text(format_study_toml(*visits))
    monkeypatch.setattr(study_edits, "TextPrompt", lambda title, hint, submit, text: submit(f"{text} 5 12"))
    await study_edits.StudyEditor(make_watcher(path), AsyncMock()).prompt_band()
    assert [visit.band for visit in load_study(path).visits] == [(1, 2), (5, 12), (5, 12)]
