"""grmp-report: figures, tables and one offline page from the records of any number of runs."""

import argparse
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from grmp.errors import InputError, check_choice, check_number
from grmp.reporting.conditions import build_study
from grmp.reporting.discovery import find_runs
from grmp.reporting.metric_names import METRICS

MANIFEST = "report-files.txt"  # What the last report wrote, and so all that the next may replace or delete.


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="grmp-report", description=__doc__)
    parser.add_argument("folders", metavar="DIR", type=Path, nargs="+", help="searched for runs, at any depth")
    parser.add_argument("--out", metavar="DIR", type=Path, required=True, help="where the report goes")
    parser.add_argument("--metric", default="mean_asr", help="for the heat map and sweeps (default: %(default)s)")
    parser.add_argument(
        "--figures", metavar="N", type=int, default=4, help="most figures of each kind (default: %(default)s)"
    )
    paper = parser.add_argument_group("for tables/paper.tex and the column figures")
    paper.add_argument("--attacks", metavar="NAME", nargs="+", default=[], help="the rows, in this order")
    paper.add_argument("--defenses", metavar="NAME", nargs="+", default=[], help="the columns, in this order")
    paper.add_argument("--names", metavar="NAME=TEXT", nargs="+", default=[], help="display names")
    paper.add_argument("--spread", choices=["interval", "std", "none"], default="interval", help="what follows ±")
    paper.add_argument("--baseline", metavar="NAME", help="an attack or defense to compare with, in tables/paired.tex")
    paper.add_argument(
        "--width", choices=["one", "two"], nargs="+", default=[], help="draw figures so many columns wide"
    )
    options = parser.parse_args(arguments)
    try:
        _report(options)
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")


def _report(options: argparse.Namespace) -> None:
    check_choice("--metric", options.metric, METRICS)
    check_number("--figures", options.figures, 0, whole=True)
    if not all("=" in each for each in options.names):
        raise InputError("--names takes pairs, such as multi_krum=Multi-Krum.")
    study, out = build_study(find_runs(options.folders)), options.out.expanduser()
    from grmp.reporting.page import PAGE, Paper, write_report  # Bad input need not wait for matplotlib.
    from grmp.reporting.paper_tables import Selection

    selection = Selection(
        options.attacks, options.defenses, dict(each.rsplit("=", 1) for each in options.names), options.spread
    )
    with TemporaryDirectory() as draft:
        paper = Paper(selection, options.baseline, options.width)
        notes = write_report(study, Path(draft), options.metric, options.figures, paper)
        _publish(Path(draft), out)
    print(f"Runs: {len(study.trials)}. Conditions: {len(study.conditions)}.", *notes, sep="\n")
    print(f"Report: {out / PAGE}")


def _files(folder: Path) -> set[str]:
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def _publish(draft: Path, out: Path) -> None:
    """Replace an earlier report in `out`, leaving none of its figures behind and touching nothing else."""
    new, present = _files(draft), _files(out)
    listed = (out / MANIFEST).read_text(encoding="utf-8").splitlines() if MANIFEST in present else []
    earlier = present.intersection(listed)
    if foreign := (new & present) - earlier:
        raise InputError(f"{out / min(foreign)} is not from grmp-report. Move it, or choose another --out.")
    for name in earlier:
        (out / name).unlink()
    out.mkdir(parents=True, exist_ok=True)
    (out / MANIFEST).write_text("".join(f"{name}\n" for name in sorted(new)), encoding="utf-8")
    for name in new:
        (out / name).parent.mkdir(exist_ok=True)
        shutil.copyfile(draft / name, out / name)
