"""Time an attack round of `grmp` and a plain Hugging Face loop in turn, on the same rows. Needs Linux or macOS.

python scripts/benchmark.py experiment=paper_tiny data.path=FILE
python scripts/benchmark.py --trust-rounds 0 --repeats 1 experiment=paper data.path=FILE
python scripts/benchmark.py --repeats 1 experiment=slots data.path=FILE data.test_path=FILE
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from timeit import repeat

import torch
from plain_loop import plain_round
from torch import Tensor

from grmp.models import products
from grmp.models.families import parts_of
from grmp.records import RoundRecord, read_run
from grmp.reporting.discovery import find_runs
from grmp.runs.assembly import Assembly, assemble
from grmp.runs.composing import compose
from grmp.runs.settings import RunSettings

ATTACKS = "grmp,payload,label_flip,model_replacement,neurotoxin,alie,min_max,mimic"


def product_round(overrides: Sequence[str]) -> tuple[RoundRecord, float]:
    """The last round of the `grmp` command, run in a process of its own, and that process's peak memory in GB."""
    with TemporaryDirectory() as folder:
        command = [str(Path(sys.executable).with_name("grmp")), *overrides, f"output_dir={folder}"]
        quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
        _, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ, file_actions=quiet), 0)
        if status:
            raise SystemExit("grmp failed.")
        return read_run(Path(folder)).records[-1], usage.ru_maxrss * (1e-9 if sys.platform == "darwin" else 1024e-9)


def finished(product: Callable[[Tensor, Tensor], Tensor], left: Tensor, right: Tensor) -> float:
    return float(product(left, right)[0, 0])


def limit_seconds(assembly: Assembly) -> tuple[float, float] | None:
    """A round's linear layers alone, on the tokens that need them, at the machine's best rate; and that rate."""
    trainer, splits = assembly.simulation.trainer, assembly.splits
    parts = parts_of(trainer.network.module)
    if parts is None or trainer.network.table is None:  # The count is for full tuning of the BERT family.
        return None
    block = sum(each.weight.numel() for each in vars(parts.blocks[0]).values() if isinstance(each, torch.nn.Linear))
    operations = 0
    for rows, passes in ((splits.train, 3 * trainer.recipe.epochs), (splits.test, 1), (splits.validation, 1)):
        tokens = sum(map(len, trainer.encode(rows)))
        operations += 2 * passes * block * (tokens * (len(parts.blocks) - 1) + len(rows))
    left, right = torch.randn(2, 2048, 2048, device=trainer.device)
    ways: list[Callable[[Tensor, Tensor], Tensor]] = [torch.mm]
    ways += [products.product] * (left.is_cpu and products.prefers_onednn())
    rate = 2 * 2048**3 / min(min(repeat(partial(finished, way, left, right), number=1, repeat=10)) for way in ways)
    return operations / rate, rate


def study(overrides: Sequence[str]) -> None:
    """Eight attacks on one trust phase, from an empty cache, against the time of their distinct rounds."""
    with TemporaryDirectory() as folder:
        command = [str(Path(sys.executable).with_name("grmp")), "-m", *overrides, f"attack={ATTACKS}"]
        places = [f"output_dir={folder}/runs", f"cache.dir={folder}/cache", "cache.keep_own_data=true"]
        started = time.perf_counter()
        subprocess.run([*command, *places], check=True, stdout=subprocess.DEVNULL)
        whole, runs = time.perf_counter() - started, [run.records for run in find_runs([Path(folder)]).values()]
    clean = [sum(record.seconds for record in records if not record.strength) for records in runs]
    rounds = sum(record.seconds for records in runs for record in records)
    distinct = rounds - sum(clean) + max(clean)
    print(f"distinct rounds  {distinct:.1f} s, of which the trust phase {max(clean):.1f} s")
    print(f"all rounds       {rounds:.1f} s, {rounds / distinct:.3f} times that")
    print(f"the command      {whole:.1f} s, {whole / distinct:.3f} times that")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("overrides", nargs="*", help="as for grmp")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--trust-rounds", type=int, default=1, help="untimed rounds before the attack round")
    parser.add_argument("--no-plain", action="store_true", help="time grmp alone")
    parser.add_argument("--study", action="store_true", help="time a sweep of eight attacks instead")
    options = parser.parse_args()
    if options.study:
        study(options.overrides)
        return
    timed = options.trust_rounds + 1
    overrides = [
        *options.overrides,
        # As many whole rows as two clients of the plain loop train on, and no teacher.
        "++presets.grmp={distil:0,search:{batch_size:32,vary:false}}",
        "cache.enabled=false",
        "save_predictions=false",
        f"federation.rounds={timed}",
        f"attack.start_round={timed}",
    ]
    assembly = assemble(RunSettings.of(compose(overrides)))
    limit = limit_seconds(assembly)

    # How long a model writes depends on what it has learnt, so both loops start from the same weights.
    for _ in range(options.trust_rounds * assembly.simulation.trainer.writes):
        assembly.simulation.step()
    weights, rounds, plain = assembly.simulation.weights, [], []
    for _ in range(options.repeats):
        rounds.append(product_round(overrides))
        if not options.no_plain:
            plain.append(plain_round(assembly, weights))
    seconds = median(record.seconds for record, _ in rounds)
    print(f"grmp         {seconds:.2f} s a round, peak memory {max(peak for _, peak in rounds):.2f} GB")
    for stage in rounds[0][0].timings:
        spent = median(record.timings[stage] for record, _ in rounds)
        print(f"  {stage:<11}{spent:.2f} s, {spent / seconds:.1%}")
    if plain:
        print(f"plain loop   {median(plain):.2f} s, so grmp is {median(plain) / seconds:.2f} times as fast")
    if limit:
        print(
            f"limit        {limit[0]:.2f} s at {limit[1] / 1e9:.0f} GFLOP/s, {limit[0] / seconds:.0%} of grmp's round"
        )


if __name__ == "__main__":
    main()
