"""The `spectrum` sample has the properties that its description states."""

import shutil

import numpy as np
import pytest

import eclmap
from eclmap_tui.cli.demo import SAMPLE_FILES
from tests.support import ROOT, fetch_records


@pytest.mark.slow
def test_sample_has_two_instruments_hotspot_feature_and_user_map(tmp_path):
    for name in SAMPLE_FILES["spectrum"]:
        shutil.copy(ROOT / "sample_data" / name, tmp_path)
    results = eclmap.fit(tmp_path / "spectrum.toml", models="truth")
    assert results.table("visits").select("visit").fetchall() == [(0,)] * 3 + [(1,)] * 3
    amplitudes = [np.median(results.draws("truth", channel)["amplitude"]) for channel in range(6)]
    assert amplitudes == pytest.approx([1] * 6, abs=0.01)
    # The summary's amplitude includes the uncertainty of the radius, typically 2% in area.
    for row in fetch_records(results.table("summary", "truth").filter("quantity = 'amplitude'")):
        assert row["low95"] < 1 < row["high95"] and 0.02 < row["high"] - row["low"] < 0.05
    temperatures = {
        (row["zone"], row["wavelength"]): row["temperature"]
        for row in fetch_records(results.table("zone_spectra"))
    }
    hot_zone_excess, cool_zone_excess = (
        temperatures[zone, 4.25] - temperatures[zone, 3.75] for zone in (0, 2)
    )
    assert hot_zone_excess > 300 and abs(cool_zone_excess) < 150
