"""Find a defense's worst case. Takes the overrides of grmp, such as defense=median experiment=paper_tiny."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from grmp.core.heap import tune_allocator
from grmp.runs.credentials import refuse_secrets
from grmp.runs.interrupts import stopping_cleanly, unwrapping_interrupts


def main(arguments: Sequence[str] | None = None) -> None:
    """The exit status is 2 if the verdict is not complete."""
    parser = argparse.ArgumentParser(prog="grmp-evaluate", description=__doc__)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="seed is the first of the seeds")
    parser.add_argument("--config-dir", "-cd", metavar="DIR", help="also take choices from DIR/GROUP/NAME.yaml")
    parser.add_argument("--quick", action="store_true", help="few attacks on one seed, in a quarter of the time")
    parser.add_argument("--leaderboard", metavar="DIR", type=Path, help="add the verdict to the leaderboard there")
    options = parser.parse_intermixed_args(arguments)
    tune_allocator()
    from grmp.commands.launching import explain
    from grmp.studies.evaluation import evaluate
    from grmp.studies.leaderboard import Leaderboard

    with stopping_cleanly():
        try:
            with unwrapping_interrupts():
                refuse_secrets(each.partition("=")[::2] for each in options.overrides)
                board = options.leaderboard and Leaderboard(options.leaderboard.expanduser())
                verdict = evaluate(options.overrides, quick=options.quick, config_dir=options.config_dir)
                if board and verdict["status"] != "dry_run":
                    print(f"Leaderboard: {board.add(verdict)}")
        except Exception as error:
            explain(error, {})
            sys.exit(1)
    if verdict["status"] not in ("complete", "dry_run"):
        sys.exit(2)
