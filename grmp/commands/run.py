"""The `grmp` command. Its imports wait until they are needed, so that `--help` answers at once."""

import sys
import textwrap
import threading
from importlib import resources
from pathlib import Path
from typing import Any

from grmp.core.heap import tune_allocator

_GROUPS = "experiment task data partition model tuning attack defense server privacy logger launcher search"
_HELP = """\
Simulate poisoning attacks and defenses in federated fine-tuning of a language model.

  grmp                                            the demo, on generated news
  grmp experiment=paper_tiny defense=median       one run
  grmp output_dir=mine federation.rounds=10       the same command goes on after a stop
  grmp -m attack=grmp,payload seed=0,1,2          a grid; launcher=joblib uses every core
  grmp search=evasion 'attack.strength=interval(0.1,1.0)'
  grmp-evaluate defense=median                    a defense's worst case
  grmp-report DIR --out DIR                       figures and tables of runs

Choices, as GROUP=NAME
{groups}

Common settings, as KEY=VALUE
  seed  output_dir  on_code_change  device  dry_run  data.path  data.train_size  model.name
  save_model  save_predictions  record_updates  federation.attacker_ids
  federation.clients  federation.attackers  federation.rounds  training.epochs
  attack.start_round  attack.strength  target.source  target.destination  target.keywords

Options
  --cfg job         print every setting of this command, and run nothing
  --config-dir DIR  also take choices from DIR/GROUP/NAME.yaml
  --hydra-help      the other options, which are Hydra's"""


def main() -> None:
    if {"-h", "--help"} & {*sys.argv[1:]}:
        print(_HELP.format(groups="\n".join(map(_choices, _GROUPS.split()))))
        return
    from grmp.commands.launching import launch

    launch(_work, "grmp.conf")


def _choices(group: str) -> str:
    files = (resources.files("grmp.conf") / group).iterdir()
    names = sorted(file.name.removesuffix(".yaml") for file in files if file.name.endswith(".yaml"))
    return textwrap.fill(", ".join(names), 96, initial_indent=f"  {group:<12}", subsequent_indent=" " * 14)


def _work(settings: dict[str, Any], folder: Path, sweep: Path | None) -> float | None:
    tune_allocator()

    from tqdm import tqdm

    from grmp.commands.launching import typed_keys
    from grmp.runs.objective import objective_value
    from grmp.runs.runner import run

    # tqdm's own lock is a semaphore, which a stopped worker would leave behind with a warning.
    tqdm.set_lock(threading.RLock())
    summary = run(settings, folder, sweep.resolve().name if sweep else None, typed_keys()).summary
    return None if settings["dry_run"] else objective_value(settings["objective"], summary["metrics"])
