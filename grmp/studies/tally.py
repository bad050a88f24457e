"""A Hydra callback that counts a sweep's cells, and names those that failed."""

import atexit
import json
import math
import secrets
import shutil
import sys
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, cast

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.utils import JobReturn, JobStatus
from hydra.errors import CompactHydraException
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from grmp.core.files import replacing
from grmp.errors import check_number
from grmp.records import flatten
from grmp.runs.credentials import refuse_secrets

_COUNTS = ("launcher.jobs", "launcher.threads", "search.trials", "search.batch")

# Hydra turns a callback's exception into a warning and goes on, so these callbacks exit instead.


@dataclass(frozen=True)
class Outcome:
    folder: str
    value: float | None  # The objective.
    error: str | None
    cell: str = ""  # The settings that vary.


def is_search(sweeper: DictConfig) -> bool:
    return "direction" in sweeper


class Tally(Callback):
    """Lists the cells that failed. Hydra would name only the first, and a search would end there.

    Launchers copy this object to their workers, which report through files.
    """

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        try:
            refuse_secrets(flatten(cast(dict[str, Any], OmegaConf.to_container(config))).items())
            for key in _COUNTS:
                check_number(key, OmegaConf.select(config, key, default=1), 1, whole=True)
            self._folder = Path(config.hydra.sweep.dir)
            self._outcomes = self._folder.absolute() / f".outcomes-{secrets.token_hex(4)}"
            self._outcomes.mkdir(parents=True)
            atexit.register(shutil.rmtree, self._outcomes, ignore_errors=True)
        except OSError as error:
            sys.exit(f"Error: Cannot write to {self._folder}: {error.strerror}. Choose another output_dir.")
        except Exception as error:
            sys.exit(f"Error: {str(error).splitlines()[0]}")  # OmegaConf adds lines about its own types.
        given = OverridesParser.create().parse_overrides(list(config.hydra.overrides.task))
        self._swept = {override.get_key_element(): override.is_sweep_override() for override in given}
        print(f"The sweep's folder is {self._folder}", flush=True)

    def on_job_start(self, config: DictConfig, **kwargs: Any) -> None:
        if config.hydra.mode == RunMode.MULTIRUN:
            print(f"\nCell {config.hydra.job.num + 1}: {self._label(config)}", flush=True)

    def _label(self, config: DictConfig) -> str:
        """A key that is not on the command line comes from a YAML's `hydra.sweeper.params`."""
        varied = (each for each in config.hydra.overrides.task if self._swept.get(each.split("=")[0], True))
        return " ".join(varied) or "the only one"

    def on_job_end(self, config: DictConfig, job_return: JobReturn, **kwargs: Any) -> None:
        if job_return.status != JobStatus.COMPLETED or not isinstance(job_return.return_value, Outcome):
            return
        outcome = replace(job_return.return_value, cell=self._label(config))
        # A search learns to stay away from settings that fail or leave the objective undefined.
        worst = -math.inf * _sign(config)
        job_return.return_value = worst if outcome.value is None else outcome.value
        try:
            with replacing(self._outcomes / f"{config.hydra.job.num}.json", durable=False) as file:
                file.write(json.dumps(asdict(outcome)).encode())
        except OSError as error:
            job_return.status = JobStatus.FAILED
            job_return.return_value = CompactHydraException(
                f"Error: {outcome.cell} cannot write to {self._folder}: {error.strerror}. Every worker needs "
                "this folder, with free space. Then run the same command to go on."
            )

    def on_multirun_end(self, config: DictConfig, **kwargs: Any) -> None:
        paths = sorted(self._outcomes.glob("*.json"), key=lambda path: int(path.stem))
        outcomes = [Outcome(**json.loads(path.read_bytes())) for path in paths]
        shutil.rmtree(self._outcomes, ignore_errors=True)
        failed = [outcome for outcome in outcomes if outcome.error is not None]
        print(f"\n{len(outcomes) - len(failed)} of {len(outcomes)} cells finished, in {self._folder}")
        complaints = [f"Failed: {each.cell}\n  {each.error}" for each in failed]
        if failed:
            complaints.append("The same command skips the finished cells and tries the failed ones again.")
        if is_search(config.hydra.sweeper):
            scored = {each: each.value for each in outcomes if each.value is not None}
            if scored:
                best = max(scored, key=lambda each: scored[each] * _sign(config))
                print(f"Best objective {scored[best]:.4g}: {best.cell}\n  {self._folder / best.folder}")
            else:
                (self._folder / "optimization_results.yaml").unlink(missing_ok=True)
                complaints.append("No trial had a value for the objective, so there is no best one.")
        if complaints:
            sys.stdout.flush()
            print(*complaints, sep="\n", file=sys.stderr)
            sys.exit(1)


def _sign(config: DictConfig) -> int:
    return -1 if "minimize" in str(config.hydra.sweeper.get("direction")) else 1
