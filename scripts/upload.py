"""Send finished runs from their folders to Weights & Biases."""

import argparse
import sys
from pathlib import Path

from grmp.errors import InputError
from grmp.integrations.wandb import WandbLogger
from grmp.reporting.discovery import find_runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", metavar="DIR", type=Path, nargs="+", help="a run, or a folder with runs")
    parser.add_argument("--project", default="grmp")
    parser.add_argument("--entity", help="by default, your default entity")
    parser.add_argument("--group", help="the group to put the runs in")
    parser.add_argument("--mode", choices=["online", "offline"], default="online")
    options = vars(parser.parse_args())
    try:
        runs = find_runs(options.pop("folders"))
        logger = WandbLogger(**options)
    except InputError as error:
        sys.exit(f"Error: {error}")
    for run in runs.values():
        if run.summary["status"] != "finished":
            print(f"Skipped ({run.summary['status']}): {run.folder}")
        elif logger.upload(run):
            print(f"Logged: {run.folder}")
        else:
            sys.exit(f"Error: W&B failed on {run.folder}. The same command will continue from there.")


if __name__ == "__main__":
    main()
