"""The `eclmap init` command, which writes a commented study file for a set of light curves."""

import argparse
import shlex
import sys
from pathlib import Path
from typing import Any

from eclmap.study.schema import KeySpec, get_key_specs, iter_table_specs
from eclmap.study.value_types import BOOLEAN

# {section: {attribute of `args`: (key name, KeySpec)}}, for each study table that has flags.
_FLAGS = {
    section: {
        table.flag_pattern.format(name).replace("-", "_"): (name, key)
        for name, key in get_key_specs(table.schema).items()
        if isinstance(key, KeySpec) and name != "file"
    }
    for section, table in iter_table_specs()
    if table.flag_pattern
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's options to `parser`, with a flag for each study key in `_FLAGS`."""
    parser.add_argument("data", nargs="*", type=Path, metavar="DATA", help="the light curves' files")
    parser.add_argument("-o", "--output", type=Path, default=Path("study.toml"), help="default: study.toml")
    parser.add_argument("--force", action="store_true", help="replace the study if it exists")
    parser.add_argument("--name", help="the study's name")
    parser.add_argument("--from-theresa", type=Path, metavar="CFG", help="convert ThERESA's configuration")
    parser.add_argument(
        "--instrument", type=int, metavar="N", help="convert only this one of its instruments"
    )
    for section, flags in _FLAGS.items():
        group = parser.add_argument_group(section)
        for flag, (_, key) in flags.items():
            options = (
                {"action": argparse.BooleanOptionalAction}
                if key.value_type is BOOLEAN
                else key.value_type.argparse_options
            )
            group.add_argument(f"--{flag.replace('_', '-')}", help=key.help.replace("%", "%%"), **options)


def run_command(args: argparse.Namespace) -> int:
    """Write the study file, list the values that it still lacks, and return the exit code."""
    from eclmap.errors import InputError
    from eclmap.results.overwrite_guard import validate_output_path
    from eclmap.runner.new_study import write_study
    from eclmap.study.from_theresa import convert_theresa
    from eclmap.study.template import StudyDraft

    if bool(args.data) == bool(args.from_theresa):
        raise InputError("Give either the light curves' files or --from-theresa CFG.")
    if args.t_transit is not None and args.t_eclipse is not None:
        raise InputError("Give one of --t-transit and --t-eclipse, not both.")
    if args.from_theresa:
        draft = convert_theresa(args.from_theresa, args.instrument)
    else:
        draft = StudyDraft([{"file": file} for file in args.data])
    draft.name = args.name or draft.name
    if args.t_eclipse is not None:
        draft.sections.get("orbit", {}).pop("t_transit", None)
    for section, values in _collect_flag_values(args).items():
        for table in draft.visits if section == "visit" else [draft.sections.setdefault(section, {})]:
            table.update(values)
    validate_output_path(args.output, [*draft.files, *filter(None, [args.from_theresa])])
    missing_inputs = write_study(draft, args.output, args.force)
    for note in draft.notes:
        print(note, file=sys.stderr)
    if missing_inputs:
        print(f"Wrote {args.output}. Before it can be fitted, it still needs {'; '.join(missing_inputs)}")
    else:
        print(f"Wrote {args.output}. Next: eclmap open {shlex.quote(str(args.output))}")
    return 0


def _collect_flag_values(args: argparse.Namespace) -> dict[str, dict[str, Any]]:
    """Return the values of the flags present in `args`, by section and key."""
    provided = {flag: value for flag, value in vars(args).items() if value is not None}
    sections = {
        section: {name: provided[flag] for flag, (name, _) in flags.items() if flag in provided}
        for section, flags in _FLAGS.items()
    }
    if columns := sections.pop("visit.columns"):
        sections["visit"]["columns"] = columns
    if args.dilution and len(args.dilution) == 1:
        sections["visit"]["dilution"] = args.dilution[0]
    if args.bins and len(args.bins) == 1:
        sections["channels"]["bins"] = int(args.bins[0]) if args.bins[0].is_integer() else args.bins[0]
    return sections
