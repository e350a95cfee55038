"""The manuscript's source files. paper.tex includes the methods, the results and the figures."""

from importlib.resources import files
from pathlib import Path

from eclmap_tui.manuscript.data import ManuscriptData
from eclmap_tui.manuscript.methods import render_methods
from eclmap_tui.manuscript.rendering import render_template
from eclmap_tui.manuscript.results import render_results

SOURCE_FILE_NAMES = ("paper.tex", "methods.tex", "results.tex", "references.bib")


def write_sources(data: ManuscriptData, directory: Path, figures: list[Path]) -> None:
    """Write `SOURCE_FILE_NAMES` in `directory`, which must already contain the `figures`."""
    paper = render_template("paper.tex", data=data, figures=figures)
    references = files(__package__).joinpath("references.bib").read_text(encoding="utf-8")
    texts = (paper, render_methods(data), render_results(data), references)
    for name, text in zip(SOURCE_FILE_NAMES, texts, strict=True):
        (directory / name).write_text(text, encoding="utf-8")
