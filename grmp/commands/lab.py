"""The command `grmp-lab`. Its heavy imports wait until they are needed, so that `--help` is quick."""

import sys
from pathlib import Path
from typing import Any

from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from grmp.commands.launching import launch, typed_keys
from grmp.core.settings import Settings


def main() -> None:
    if sys.argv[1:2] in (["manifest"], ["verify"]):
        from grmp.commands import manifest

        sys.exit(manifest.main(sys.argv[1:]))
    launch(_work, "grmp.conf.lab")


def _work(settings: Settings, output: Path, sweep: Path | None) -> float:
    from grmp.lab.folder import run_into

    return run_into(settings, output, sweep, typed_keys())


class DrawCurves(Callback):
    """Once, when a sweep ends."""

    def on_multirun_end(self, config: DictConfig, **kwargs: Any) -> None:
        from grmp.lab import curves
        from grmp.lab.folder import CURVES

        folder = Path(config.hydra.sweep.dir)
        try:
            if curves.write(folder):
                print(f"\nThe sweep's curves: {folder / CURVES}.png and .md")
        except OSError as error:  # Hydra would make a warning of it.
            sys.exit(f"Error: Cannot write to {folder}: {error}. Once there is room, the same command goes on.")
