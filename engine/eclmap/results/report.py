"""The text report of `eclmap fit` and `eclmap check`: every channel's verdict."""

import json
from collections.abc import Iterator

from eclmap.results.source import Source
from eclmap.results.verdict import describe_error_scales, load_verdicts
from eclmap.results.zones import describe_zone_tests
from eclmap.store.selection import build_query


def iter_report_lines(source: Source, with_checks: bool) -> Iterator[tuple[str, str]]:
    """Yield (text, indent) for each line of the report. `with_checks` adds every check's message."""
    selection = source.selection
    tables = source.store.run_queries(
        *(build_query(selection, name) for name in ("channels", "visits", "checks"))
    )
    channels, visits, checks = (table.to_rows() for table in tables)
    verdicts = load_verdicts(source.store, selection)
    # A caution that applies to all of several channels is printed once.
    common_cautions = [
        text
        for text in verdicts[0].cautions
        if len(verdicts) > 1 and all(text in other.cautions for other in verdicts)
    ]
    for channel, verdict in zip(channels, verdicts, strict=True):
        parts = [selection.study]
        if len(channels) > 1:
            parts.append(
                f"channel {verdict.channel}"
                + (f", {channel['wavelength']:.4g} µm" if channel["wavelength"] else "")
            )
        channel_visits = [visit for visit in visits if visit["channel"] == verdict.channel]
        parts += [f"{channel['points']:,} points", *describe_error_scales(channel_visits)]
        yield " · ".join(parts), ""
        for check in checks if with_checks else ():
            if check["channel"] == verdict.channel:
                yield f"{check['verdict']:4}  {check['name']}", ""
                yield check["message"], "      "
                yield from ((line, "        ") for line in _format_evidence_table(check["evidence"]))
        if with_checks:
            yield "", ""
        yield from ((line, "") for line in verdict.sentences if line not in common_cautions)
        if len(channels) > 1:
            yield "", ""
    for line in common_cautions:
        yield f"In every channel: {line}", ""
    if len(channels) > 1:
        yield describe_zone_tests(source.store.read_table(selection, "zone_tests").to_rows()), ""
        yield "The table named spectrum has every channel side by side.", ""


def _format_evidence_table(evidence: str | None) -> list[str]:
    """Format the `table` in a check's JSON `evidence` as lines of aligned columns, if it has data rows."""
    rows = json.loads(evidence or "{}").get("table", [])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows] if rows[1:] else []
