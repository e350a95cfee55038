"""`elapsed` counts from the first eclipse that was observed, in the tables and on the plots' time axis."""

import numpy as np
import pytest

import eclmap
from eclmap.results.source import open_source, open_unfitted_source
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.raw import build_raw_chart
from tests.support import simulate_light_curve, write_study

ECLIPSE_TIME = 100.0


@pytest.mark.parametrize(
    "windows", [[(-0.7, 0.13)], [(-3.3, -3.2), (-0.13, 0.13)]], ids=["phase curve", "visits"]
)
def test_elapsed_is_zero_at_the_first_observed_eclipse(tmp_path, windows):
    time, flux, error = simulate_light_curve(point_count=3000, half_span=3.3)
    is_observed = np.any(
        [(start < time - ECLIPSE_TIME) & (time - ECLIPSE_TIME < end) for start, end in windows], axis=0
    )
    study = write_study(
        tmp_path, (time[is_observed], flux[is_observed], error[is_observed]), fit={"draws": 400}, infer=False
    )
    with open_unfitted_source(open_source(study).run) as (source, _):
        before_fit = CachedResults(source.store).get_curve(source.build_selection(channel=0))
    after_fit = eclmap.fit(study, models="uniform", workers=1).table("curve").fetchnumpy()
    for curve in (before_fit, after_fit):
        np.testing.assert_allclose(curve["elapsed"], 24 * (curve["time"] - ECLIPSE_TIME), atol=1e-6)
    source = open_source(study)
    chart = build_raw_chart(
        CachedResults(source.store), source.build_selection(models=["uniform", "uniform"], channel=0)
    )
    assert chart.x.limits == pytest.approx((24 * windows[0][0], 24 * windows[-1][1]), abs=0.5)
