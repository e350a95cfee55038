"""The app during real fits: its child processes, and a batch job's results."""

import re
import shutil

import psutil
import pytest

from eclmap.errors import InputError
from eclmap.parallel.progress import Progress
from eclmap.store.lease import Lease
from eclmap.study.load import load_study
from eclmap_tui.app.application import EclmapApp
from eclmap_tui.app.fit_processes import FitProcesses
from tests.app.driver import open_app, query_store
from tests.app.stores import MODELS, OUTLIER_INDEX, write_store
from tests.support import simulate_light_curve, write_study


@pytest.mark.slow
async def test_fit_omit_mask_and_undo(tmp_path):
    time, flux, error = simulate_light_curve()
    flux[200] += 4.5 * error[200] - (flux[200] - 1)  # in total eclipse; flagged, but not clipped
    study = write_study(tmp_path / "study", (time, flux, error), fit={"lmax": 1, "n": 3})
    study.write_text(original := "# Comment.\n" + study.read_text())
    async with open_app(study, prefetch=True) as driver:
        await driver.wait_for_fit()
        assert "400 points" in driver.screen_text and "7/7 fitted" in driver.screen_text

        await driver.submit_prompt("f", "L1N3")
        await driver.submit_prompt("o", "E2")
        await driver.wait_for_fit()
        await driver.press("5", "space")
        assert driver.model_pair == ("L1N3-E2", "L1N3")
        total = query_store(study, "FROM pair WHERE region = 'all'", a="L1N3-E2", b="L1N3")[0]["delta_elpd"]
        assert driver.get_row_numbers("pair", "all")[0] == pytest.approx(total, abs=0.5)

        await driver.press("9", "m")
        assert "Mask 1 outlier" in driver.screen_text
        await driver.press("y")
        await driver.wait_for_fit()
        assert "399 points" in driver.screen_text
        assert study.read_text().startswith("# Comment.") and repr(float(time[200])) in study.read_text()
        assert [row["point"] for row in query_store(study, "FROM data WHERE NOT used")] == [200]

        await driver.press("1", "u")
        await driver.wait_for_fit()
        assert study.read_text() == original and "400 points" in driver.screen_text
        assert re.search("✓ +L1N3-E2", driver.screen_text)

        study.write_text(original + "\n[nonsense")
        await driver.wait_until(lambda: "before it was changed" in driver.screen_text)


@pytest.mark.slow
async def test_window_and_point_masks_apply_to_their_visit(spectrum_store, tmp_path, monkeypatch):
    commands = []
    monkeypatch.setattr(FitProcesses, "start", lambda self, *command: commands.append(command))
    study = shutil.copytree(spectrum_store.parent, tmp_path / "copy") / "study.toml"
    egress = [row["time"] for row in query_store(study, "FROM data", channel=0, visit=1, region="egress")]
    async with open_app(study, prefetch=True) as driver:
        await driver.press("4", "V", "V", "r", "r", "m")
        assert f"Mask {len(egress)} points" in driver.screen_text
        await driver.press("y")
        assert [visit.mask for visit in load_study(study).visits] == [(), ((egress[0], egress[-1]),)]
        assert "Recommended" not in driver.screen_text and commands == [("fit",)] * 2

        await driver.press("u")
        await driver.press("1", "w")
        await driver.press("m", "y")
        (outlier,) = query_store(spectrum_store, f"FROM data WHERE point = {OUTLIER_INDEX}", channel=0)
        assert [visit.mask for visit in load_study(study).visits] == [((outlier["time"],) * 2,), ()]


@pytest.mark.slow
async def test_cancel_and_quit_terminate_child(tmp_path):
    def list_children():
        return [child for child in psutil.Process().children() if str(study) in child.cmdline()]

    study = write_study(tmp_path / "study", fit={"lmax": 6, "n": 20})
    async with open_app(study, prefetch=True) as driver:
        assert len(list_children()) == 1
        await driver.press("X")
        await driver.wait_for_fit()
        assert (
            not list_children()
            and "Cancelled" in driver.notifications
            and "ended early" not in driver.screen_text
        )
        await driver.submit_prompt("f", "")
        (child,) = list_children()
    assert not child.is_running()


@pytest.mark.slow
async def test_batch_job_progress_and_results_appear(writable_store, tmp_path):
    store = write_store(tmp_path / "early", models=MODELS[:5])
    lease = Lease(store)
    async with open_app(store, prefetch=True) as driver:
        assert lease.try_acquire()
        lease.progress = Progress("compiling")
        await driver.wait_until(lambda: "compiling" in driver.screen_text)
        lease.progress = Progress("fitting", 5, 16, 12.0)
        await driver.wait_until(lambda: "fitting 5/16, 12 s left" in driver.screen_text)
        assert "so far" in driver.screen_text
        writable_store.replace(store)
        lease.release()
        await driver.wait_until(lambda: "17/17 fitted" in driver.screen_text)
        assert "so far" not in driver.screen_text
        assert re.search(r"Hemisphere offset \S+ to \S+°", driver.screen_text)


async def test_invalid_study_exits_app_with_error(tmp_path):
    app = EclmapApp(write_study(tmp_path / "study", orbit={"perod": 1}))
    await app.run_async(headless=True)
    assert isinstance(app.return_value, InputError) and "perod" in str(app.return_value)


@pytest.mark.slow
async def test_unreadable_file_is_watched_until_restored(fitted):
    def is_rejected(reason):
        # Ignore spaces: a long path may wrap inside the file name.
        return (
            driver.app.session.is_data_rejected
            and driver.app.screen.view.NAME == "Data"
            and reason.replace(" ", "") in driver.header_text.replace(" ", "")
        )

    file = load_study(fitted).visits[0].file
    valid_text = file.read_text()
    file.unlink()
    async with open_app(fitted) as driver:
        await driver.wait_until(lambda: is_rejected("there is no such file"))
        file.write_text(valid_text)
        await driver.wait_until(lambda: "Recommended" in driver.screen_text)
        assert not driver.app.session.is_data_rejected

        await driver.press("1")
        file.write_text("")
        await driver.wait_until(lambda: is_rejected(file.name))
        assert "Recommended" not in driver.screen_text and "ppm" not in driver.screen_text
