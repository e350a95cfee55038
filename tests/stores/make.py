"""Archive a small, simulated store of the current format: python -m tests.stores.make

Run this once for each new format. Never regenerate an existing archive.
"""

import gzip
import json
import tempfile
from pathlib import Path

import numpy as np

import eclmap
from eclmap.models.block import get_parameter_names
from eclmap.results.source import open_source
from eclmap.store import restore
from eclmap.store.connection import FORMAT
from eclmap.store.selection import TABLES
from tests.support import simulate_light_curve, write_study

target = Path(__file__).with_name(f"format-{FORMAT}.duckdb.gz")
with tempfile.TemporaryDirectory() as directory, target.open("xb") as archive:
    study = write_study(
        Path(directory),
        orbit={"sigma": {"epoch": 1e-4}},
        visit={"file": "curves.npz", "baseline": "linear", "mask": [[99.9, 99.91]]},
        fit={"n": 3, "draws": 400, "infer": True},
        star={"teff": 5500},
        name="Kept b (simulated)",
    )
    flux = np.array([simulate_light_curve(point_count=150, seed=seed)[1] for seed in (0, 1)]).T
    np.savez(
        study.with_name("curves.npz"),
        time=simulate_light_curve(point_count=150)[0],
        flux=flux,
        wavelength=[3.0, 4.0],
    )
    results = eclmap.fit(study, check=True)
    source = open_source(study)
    source.store.set_mark(source.build_selection(channel=0), "L2N3", "keep", "a note")
    expected = {
        "rows": {name: len(results.table(name, "L2N3,L2N2").fetchall()) for name in TABLES},
        "elpd": dict(results.table("scores", channel=0).select("model, elpd").fetchall()),
        "mean_c1": results.draws("L2N3")["c1"].mean(),
        "first_level": results.draws("L2N3")["s_corr"][0, 0],
        "names": get_parameter_names(
            restore.load_channel_problem(source.store, source.build_selection(channel=0)).blocks
        ),
    }
    archive.write(gzip.compress(source.store.path.read_bytes(), mtime=0))
    target.with_name(f"format-{FORMAT}.json").write_text(json.dumps(expected, indent=1) + "\n")
