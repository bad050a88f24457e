"""Hydra callbacks around a sweep: before its first cell, after each, and at its end."""

import atexit
import json
import math
import os
import secrets
import shutil
import signal
import site
import sys
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from subprocess import Popen
from tempfile import mkdtemp
from typing import Any, cast

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.utils import JobReturn, JobStatus, env_override
from hydra.errors import CompactHydraException
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from grmp.credentials import refuse_secrets
from grmp.errors import check_number
from grmp.files import replacing
from grmp.interrupts import on_stop
from grmp.records import flatten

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


class LocalRay(Callback):
    """Starts Ray on loopback alone, for the launcher to find.

    Left to itself Ray listens on the machine's outer address. It also queries the clouds' metadata addresses,
    even with usage statistics off, unless it finds ray_bootstrap_config.yaml in the home folder.
    """

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        on_sigterm = signal.getsignal(signal.SIGTERM)
        try:
            home = _scratch_home()
            os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0")
            with env_override({"HOME": home, "PYTHONUSERBASE": site.getuserbase()}):
                import ray  # It reads the environment on import.

                ray.init(**config.hydra.launcher.ray.init)
        except Exception as error:
            sys.exit(f"Error: Cannot start Ray: {error}")
        signal.signal(signal.SIGTERM, on_sigterm)  # Ray's own handler exits without a word.


class LocalJobs(Callback):
    """Ends the jobs of submitit's local executor with the command, and without a traceback from each.

    They inherit a blocked SIGINT, so Ctrl-C reaches this process alone. A kill costs a cell the round in progress.
    """

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        from submitit.local import local

        start, controllers = local.start_controller, []

        def start_quietly(*arguments: Any, **options: Any) -> Any:
            blocked = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
            try:
                controllers.append(start(*arguments, **options))
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
            return controllers[-1]

        local.start_controller = start_quietly  # submitit has no hook, and keeps no list of its jobs.
        on_stop(partial(_end_jobs, controllers))


def _end_jobs(controllers: list[Popen[bytes]]) -> None:
    import psutil

    for controller in (each for each in controllers if each.poll() is None):
        with suppress(psutil.NoSuchProcess):
            (process := psutil.Process(controller.pid)).suspend()  # It must start no task after they are listed.
            for each in [*process.children(recursive=True), process]:
                with suppress(psutil.NoSuchProcess):
                    each.kill()
        controller.wait()


def _scratch_home() -> str:
    home = mkdtemp(prefix="grmp-ray-")
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    Path(home, "ray_bootstrap_config.yaml").write_text("{}\n", encoding="ascii")
    return home
