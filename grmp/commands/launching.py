"""What the Hydra commands share: where a run's files go, and how an error reaches the user."""

import re
import secrets
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from datetime import datetime
from pathlib import Path

import hydra
from filelock import FileLock
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import env_override
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from grmp.core.settings import Settings
from grmp.errors import InputError
from grmp.runs.composing import resolve
from grmp.runs.credentials import hide, refuse_secrets
from grmp.runs.folders import RUNS, folder_or
from grmp.runs.interrupts import stopping_cleanly, unwrapping_interrupts
from grmp.runs.overrides import as_typed, keys_of
from grmp.studies.cells import cell_folder, sweep_name
from grmp.studies.tally import Outcome, is_search

_OPTIONS_WITH_A_VALUE = (
    "--cfg -c --package -p --config-path -cp --config-name -cn --config-dir -cd --experimental-rerun"
)
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS")

# (settings, the run's folder, the sweep's folder or None) -> the value that a search optimises
Work = Callable[[Settings, Path, Path | None], float | None]


def launch(work: Work, config_package: str, config_name: str = "config") -> None:
    """Run `work` on the command line's settings: once, or for each cell of a sweep."""
    try:
        refuse_secrets(argument.partition("=")[::2] for argument in sys.argv[1:])
        sys.argv[1:] = arguments = for_hydra(sys.argv[1:])
    except InputError as error:
        explain(error, {})
        sys.exit(1)
    default = RUNS / sweep_name(config_package, arguments)
    OmegaConf.register_new_resolver("sweep_folder", lambda given: str(folder_or(given, default)), replace=True)
    OmegaConf.register_new_resolver("cores_over", _cores_over, replace=True)

    def job(config: DictConfig) -> Outcome | None:
        if HydraConfig.get().mode == RunMode.MULTIRUN:
            return _run_cell(work, config, arguments)
        _, error = _attempt(work, config)
        if error is not None:
            sys.exit(1)
        return None

    with stopping_cleanly(), env_override({"HYDRA_FULL_ERROR": "1"}):  # Hydra then leaves its errors to us.
        try:
            if "dry_run=true" in map(str.lower, arguments) and config_package == "grmp.conf":
                from grmp.commands.dry_sweep import dry_sweep

                if dry_sweep(arguments, default):
                    return
            hydra.main(f"pkg://{config_package}", config_name, version_base="1.3")(job)()
        except (HydraException, OmegaConfBaseException) as error:
            cause = f"\n{error.__cause__}" if isinstance(error.__cause__, OmegaConfBaseException) else ""
            sys.exit(hide(f"Error: {str(error).removeprefix('Error: ')}{cause}"))
        except InputError as error:
            sys.exit(hide(f"Error: {error}"))
        except OSError as error:
            sys.exit(f"Error: Cannot write the sweep's files: {error}. Once there is room, the same command goes on.")


def for_hydra(arguments: Sequence[str]) -> list[str]:
    """The overrides, and then the options: argparse takes no option between two overrides."""
    overrides: list[str] = []
    options: list[str] = []
    for before, argument in zip(["", *arguments], arguments, strict=False):
        of_option = before in _OPTIONS_WITH_A_VALUE.split() or (before in ("--info", "-i") and "=" not in argument)
        (options if of_option or argument.startswith("-") else overrides).append(argument)
    return [*(overrides if "-sc" in options or "--shell-completion" in options else map(as_typed, overrides)), *options]


def output_folder(settings: Settings) -> Path:
    """`output_dir`, or else a name under results/runs/ that no other run has."""
    fresh = RUNS / f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{secrets.token_hex(2)}"
    return folder_or(settings.get("output_dir"), fresh)


def typed_keys() -> set[str]:
    """The keys that the command gives for the run at hand."""
    return keys_of(HydraConfig.get().overrides.task)


def _run_cell(work: Work, config: DictConfig, arguments: Sequence[str]) -> Outcome:
    context = HydraConfig.get()
    name = cell_folder(sweep := Path(context.sweep.dir), context.overrides.task, arguments).name
    # A search may propose the same settings twice at once. The second trial then waits for the first.
    turn = FileLock(sweep / ".trials" / name) if is_search(context.sweeper) else nullcontext()
    # A worker imports torch inside its first cell, and torch then reads these variables.
    threads = OmegaConf.select(config, "launcher.threads")
    with turn, env_override(dict.fromkeys(_THREAD_VARIABLES, str(threads)) if threads else {}):
        return Outcome(name, *_attempt(work, config, sweep / name, sweep))


def _attempt(
    work: Work, config: DictConfig, cell: Path | None = None, sweep: Path | None = None
) -> tuple[float | None, str | None]:
    """The work's value, or else its error."""
    settings: Settings = {}
    try:
        with unwrapping_interrupts():
            settings = resolve(config, HydraConfig.get().runtime.choices, typed_keys())
            return work(settings, cell or output_folder(settings), sweep), None
    except Exception as error:
        return None, explain(error, settings)


def explain(error: Exception, settings: Settings) -> str:
    """Print the error, with a traceback unless the user can mend it. Returns its short form."""
    if isinstance(error, InputError):
        short = str(error)
        full = "\n".join([f"Error: {short}", *getattr(error, "__notes__", [])])
    elif isinstance(error, MemoryError) or re.search("can't allocate memory|out of memory", str(error)):
        short = f"Out of memory: {str(error).rpartition('DefaultCPUAllocator: ')[2]}"
        full = f"Error: {short}\nLower the sizes that you set, or use fewer clients or a smaller model."
    else:
        short = f"{type(error).__name__}: {error}"
        full = "".join(traceback.format_exception(error)).rstrip()
    print(hide(full, settings), file=sys.stderr, flush=True)
    return hide(short, settings)


def _cores_over(count: int) -> int:
    """The cores that this process may use, a container's quota included, shared among `count`."""
    from joblib import cpu_count  # type: ignore[import-untyped]

    return max(1, int(cpu_count()) // count)
