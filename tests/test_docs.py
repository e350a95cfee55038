"""The manual's commands parse, its links resolve, and its lists are complete."""

import re
import shlex

import pytest

import eclmap
from benchmarks.calibration.cases import CASES
from eclmap.checks import DATA_CHECKS, MODEL_CHECKS, SUMMARY_CHECKS
from eclmap_tui.cli.main import COMMANDS, build_parser
from tests.support import ROOT

PAGES = [ROOT / "README.md", ROOT / "sample_data/README.md", *sorted((ROOT / "docs").glob("*.md"))]


def extract_code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def extract_commands(page):
    """Return the arguments of each eclmap command in the shell blocks of `page`."""
    lines = "".join(extract_code_blocks(page, "sh")).replace("\\\n", "").splitlines()
    commands = [shlex.split(line, comments=True) for line in lines if line.startswith(("eclmap ", "./run "))]
    return [arguments[1:] for arguments in commands if arguments[1] != "tests"]


def read_normalized_text(page):
    """Return the text of `page` with each run of whitespace replaced by one space."""
    return " ".join(page.read_text(encoding="utf-8").split())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_links_resolve(page):
    for arguments in extract_commands(page):
        assert build_parser().parse_args(arguments).run_command
    for code in extract_code_blocks(page, "python"):
        compile(code, page.name, "exec")
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked_page = page.parent / target if target else page
        assert linked_page.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked_page.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_readme_ranges_match_the_calibration_table():
    calibration = read_normalized_text(ROOT / "docs/checks.md").split("## Calibration")[1]
    readme = read_normalized_text(ROOT / "README.md")
    rows = re.findall(
        r"\| (\d+)/\d+ \| (\d+)/\d+ \|(?: \d+/\d+ \|){3} (\d+) \| [\d.]+ \| [\d.]+ \|", calibration
    )
    assert len(rows) == len(CASES)
    columns = dict(
        zip(("`depth`", "`hemisphere_offset`", "`map-signal`"), zip(*rows, strict=True), strict=True)
    )
    for label in ("BIC: `depth`", "BIC: `hemisphere_offset`"):
        columns[label] = re.search(rf"\| {label} \|" + r" ([\d.]+)/\S+ \|" * 12, calibration).groups()
    for label, cells in columns.items():
        percents = [float(cell) for cell in cells]
        assert f" {min(percents):.0f} to {max(percents):.0f}%" in readme, label


def test_citation_and_changelog_name_the_current_version():
    assert f" version: {eclmap.__version__} " in read_normalized_text(ROOT / "CITATION.cff")
    assert f" ## {eclmap.__version__} " in read_normalized_text(ROOT / "CHANGELOG.md")


def test_every_command_and_check_is_listed():
    for name in COMMANDS:
        assert f"| `{name} " in read_normalized_text(ROOT / "docs/commands.md")
    for name in (*DATA_CHECKS, *SUMMARY_CHECKS, *(check.name for check in MODEL_CHECKS)):
        assert f"| `{name}` |" in read_normalized_text(ROOT / "docs/checks.md")
