"""Export of the figures to files, and their placeholders for missing fits."""

import json
from dataclasses import replace

import pytest
from matplotlib.text import Text
from PIL import Image

import eclmap
from eclmap.results.source import open_source
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.figures import layouts, paper
from tests.app.stores import MODELS, N, write_store

pytestmark = pytest.mark.slow

PROVENANCE = {"data_hash": "0123abcd", "study": "$\\nothing$ µ"}


def extract_text(figure):
    return " ".join(" ".join(text.get_text().split()) for text in figure.findobj(Text))


def test_every_figure_is_written_with_its_provenance(tmp_path, monkeypatch):
    monkeypatch.setitem(paper._STYLE, "savefig.dpi", 40)
    source = open_source(write_store(tmp_path / "study", channels=2, name=PROVENANCE["study"]))
    eclmap.fit(source.store.path.with_suffix(".toml"), models="smooth")  # also computes the zones
    selection = replace(source.selection, channel=1, a="L1N3", b="L1N2")
    paths = paper.write_figures(source, selection, tmp_path, "png", PROVENANCE)
    assert [path.stem.split("-")[0] for path in paths] == [
        *(f"figure{n}" for n in range(1, 9)),
        *("raw", "noise", "detection", "temperature", "channels", "channel", "zones"),
    ]
    assert all(paths.values())
    for path in paths:
        with Image.open(path) as image:
            assert json.loads(image.text["Description"]) == PROVENANCE
            assert "channel 1, A L1N3, B L1N2" in image.text["Title"]
            assert len(image.getcolors(10**6)) > 50

    monkeypatch.setattr(paper, "FIGURES", {"figure4-steps": layouts.plot_steps})
    pdf_paths = paper.write_figures(source, selection, tmp_path, "pdf", PROVENANCE)
    content = next(iter(pdf_paths)).read_bytes()
    assert content.startswith(b"%PDF") and b"0123abcd" in content and b"/Type3" not in content


def test_missing_fits_and_mapless_models_get_placeholders(tmp_path):
    models = [name for name in MODELS if name != "L2N5"]
    model_statuses = {"L2N3": ("degenerate", "It is unseen.")}
    source = open_source(write_store(tmp_path, models=models, model_statuses=model_statuses))
    results = CachedResults(source.store)
    selection = replace(source.selection, channel=0, a="fourier2", b="L2N2")
    text_by_figure = {
        name: extract_text(layout(results, selection)) for name, layout in paper.FIGURES.items()
    }
    assert "fourier2 is a phase curve, and has no map." in text_by_figure["figure2-maps"]
    assert "degen." in text_by_figure["figure3-grid"]
    gains_text = text_by_figure["figure7-ladder"]
    assert "L2N3 is degenerate. It is unseen." in gains_text and "L2N5 is not fitted." in gains_text
    assert [n for n in range(1, N + 1) if f"Δelpd of E{n}" in gains_text] == [1, 2]
    assert "Δelpd, fourier2 − L2N2" in text_by_figure["figure8-compare"]
