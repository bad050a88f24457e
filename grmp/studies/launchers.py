"""Hydra callbacks that start and stop the launchers of this machine safely."""

import atexit
import os
import shutil
import signal
import site
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from subprocess import Popen
from tempfile import mkdtemp
from typing import Any

from hydra.core.utils import env_override
from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from grmp.runs.interrupts import on_stop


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
