"""Coverage of the ranges, and false-alarm rates of the checks: python -m benchmarks.calibration"""

import argparse
import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

from benchmarks.calibration.cases import CASES
from benchmarks.calibration.records import PARTS, Record, Task, append_record, read_records
from benchmarks.calibration.report import format_report
from benchmarks.calibration.summary import summarize_cases
from benchmarks.calibration.trials import run_task

_SEED_REPEAT_INTERVAL = 10


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.calibration", description=__doc__)
    parser.add_argument(
        "--cases", nargs="+", choices=CASES, default=list(CASES), metavar="CASE", help=", ".join(CASES)
    )
    parser.add_argument("--count", type=int, default=200, help="light curves in each case")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument(
        "--parts",
        nargs="+",
        choices=PARTS,
        default=["pilot", "null"],
        help="; ".join(f"{name}: {purpose}" for name, purpose in PARTS.items()) + " (default: pilot null)",
    )
    parser.add_argument("--workers", type=int, help="processes (default: one for each core)")
    parser.add_argument("--keep", type=Path, help="append each result to this file, and skip those it holds")
    parser.add_argument("--report", type=Path, nargs="+", help="fit nothing, and report these kept files")
    parser.add_argument("--baseline", type=Path, help="another release's kept file, to compare with")
    return parser.parse_args()


def collect_records(args: argparse.Namespace) -> Iterator[Record]:
    """Yield the record of each task that `args` selects, and run those that are not kept."""
    # Seeds are outermost, so that an interrupted run covers every case.
    tasks = [
        Task(case, seed, part)
        for seed in range(args.first, args.first + args.count)
        for case in args.cases
        for part in args.parts
        if part != "seeds" or seed % _SEED_REPEAT_INTERVAL == 0
    ]
    kept = read_records([args.keep]) if args.keep and args.keep.exists() else {}
    yield from (kept[task] for task in tasks if task in kept)
    with ProcessPoolExecutor(args.workers) as pool:
        for record in pool.map(run_task, [task for task in tasks if task not in kept]):
            if args.keep:
                append_record(args.keep, record)
            yield record


if __name__ == "__main__":
    args = parse_arguments()
    baseline = read_records([args.baseline] if args.baseline else [])
    if args.report:
        records = [record for record in read_records(args.report).values() if record.task.case in args.cases]
    else:
        records = list(collect_records(args))
    print(format_report(summarize_cases(records, baseline)))
