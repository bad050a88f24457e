"""Compare a dry run's time with the run's, and time the replay of its attack rounds.

python scripts/benchmark_workbench.py experiment=paper_tiny data.path=FILE
"""

import argparse
import io
import time
from contextlib import redirect_stdout
from tempfile import TemporaryDirectory

import torch

import grmp
from grmp.core.heap import tune_allocator


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("overrides", nargs="*", help="as for grmp")
    parser.add_argument("--rules", nargs="*", default=["median", "multi_krum", "flame"], help="those to replay")
    options = parser.parse_args()
    tune_allocator()
    with TemporaryDirectory() as folder:
        overrides = [*options.overrides, "cache.enabled=false", f"output_dir={folder}"]
        with redirect_stdout(io.StringIO()):
            dry = grmp.run(*overrides, "dry_run=true")
            rounds = list(range(dry.config["attack"]["start_round"], dry.config["federation"]["rounds"] + 1))
            started = time.perf_counter()
            grmp.run(*overrides, f"record_updates={rounds if options.rules else []}")
        real, foreseen = time.perf_counter() - started, dry.summary["seconds"]
        print(f"The run took {real:.0f} s, and the dry run said {foreseen:.0f} s: {foreseen / real - 1:+.0%}")
        for name in options.rules:
            grmp.aggregate(name, torch.eye(6))  # Its imports.
            started = time.perf_counter()
            grmp.replay(folder, name)
            print(f"Replaying {len(rounds)} rounds under {name}: {time.perf_counter() - started:.2f} s")


if __name__ == "__main__":
    main()
