"""A run's folder, written so that a kill at any moment loses at most the round in progress."""

import pickle
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from grmp.core.files import PARTIAL, replacing
from grmp.errors import InputError
from grmp.records import CONFIG, FIGURES, FORMAT, OPERATIONAL_KEYS, ROUNDS, SUMMARY, RoundRecord, Run, flatten, read_run
from grmp.records.reading import PREDICTIONS
from grmp.records.upgrades import upgrade_state, with_defaults
from grmp.runs.folders import ELSEWHERE, set_aside, write_settings, write_summary, write_text, writing
from grmp.runs.recorded import RECORDED

CHECKPOINT, MODEL, LOGS = "checkpoint.pt", "model", "wandb"
_LASTING = (
    "upgraded",
    "code",
    "earlier_code",
    "model_files",
    "predictions",
)  # Fields of the summary that outlive a new start.
_CLAIM = ".grmp-lock"  # Held while a process writes the folder. It also marks the folder as a run's.


def stored_run(path: Path) -> Run | None:
    """The run in the folder, if it has played a round. Someone else's files are refused."""
    names = (CONFIG, ROUNDS, SUMMARY, FIGURES, CHECKPOINT, MODEL)
    taken = [name for name in names if (path / name).exists()]
    if taken and not (path / _CLAIM).exists() and not {CONFIG, ROUNDS, SUMMARY} <= {*taken}:
        raise InputError(f"{path} holds a {taken[0]} that is not a grmp run's. {ELSEWHERE}")
    return read_run(path) if ROUNDS in taken and (path / ROUNDS).stat().st_size else None


@contextmanager
def open_folder(path: Path, settings: dict[str, Any], *, restart: bool = False) -> Iterator["RunFolder"]:
    """The folder, for this process alone, if it is new, holds a run of the same settings, or is to `restart`."""
    if not (path / _CLAIM).exists():
        stored_run(path)
    lock = FileLock(path / _CLAIM, blocking=False, preserve_lock_file=True)
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(f"Another process is writing {path}. Wait for it, or choose another output_dir.") from None
    except OSError as error:
        raise InputError(f"Cannot write to {path}: {error.strerror}. {ELSEWHERE}") from error
    try:
        if restart:
            set_aside(path, (FIGURES, MODEL, LOGS, CHECKPOINT, PREDICTIONS, RECORDED), ROUNDS)
        yield RunFolder(path, settings)
    finally:
        lock.release()


class RunFolder:
    """Every file is replaced whole. Records are written before the checkpoint, so are never behind it."""

    def __init__(self, path: Path, settings: dict[str, Any]) -> None:
        self.path, self._settings = path, settings
        self.records: list[RoundRecord] = []
        self.summary: dict[str, Any] = {}
        if earlier := stored_run(path):
            check_continues(earlier, settings)
            self.records, self.summary = earlier.records, earlier.summary
        self._lines: list[str] = []  # Encoding every record anew each round would slow a long run down.
        for name in (CONFIG, ROUNDS, SUMMARY, CHECKPOINT):
            for leftover in path.glob(f"{name}.*{PARTIAL}"):
                leftover.unlink()

    @property
    def run(self) -> Run:
        return Run(self.path, self._settings, self.records, self.summary)

    def begin(self, summary: dict[str, Any]) -> None:
        self.summary = (
            {"format": FORMAT} | {key: self.summary[key] for key in _LASTING if key in self.summary} | summary
        )
        write_settings(self.path, self._settings)
        self.update(status="running")
        self._lines = [f"{record.to_json()}\n" for record in self.records]
        write_text(self.path / ROUNDS, "".join(self._lines))

    @property
    def rounds_done(self) -> int:
        return self.records[-1].round if self.records else 0

    def update(self, **fields: Any) -> None:
        """Change fields of the summary."""
        self.summary |= fields | {"rounds": self.rounds_done}
        write_summary(self.path, self.summary)

    def add_rounds(self, records: Sequence[RoundRecord], state: dict[str, Any]) -> None:
        lines = [*self._lines, *(f"{record.to_json()}\n" for record in records)]
        write_text(self.path / ROUNDS, "".join(lines))
        self._lines, self.records = lines, [*self.records, *records]
        with writing(self.path / CHECKPOINT), replacing(self.path / CHECKPOINT) as file:
            torch.save({"format": FORMAT, "settings": _defining(self._settings), "state": state}, file)

    def resume(self, device: torch.device) -> dict[str, Any] | None:
        """The checkpoint's state, if there is one. A record made after it is dropped, to be made again."""
        path = self.path / CHECKPOINT
        if not path.exists() and len(self.records) <= 1:
            self.records = []
            return None
        try:
            with zipfile.ZipFile(path) as archive:
                if archive.testzip() is not None:  # torch.load checks no checksums.
                    raise ValueError("its checksum is wrong")
            saved = torch.load(
                path, weights_only=True, map_location="cpu" if device.type == "cpu" else _gpus_to(device)
            )
            state = upgrade_state(saved["state"], self._settings)
            now, replaced = _defining(self._settings), self.summary.get("upgraded", {}).get("replaced", {})
            ours = saved["format"] == FORMAT and all(
                value in (now.get(key), replaced.get(key, now.get(key))) for key, value in saved["settings"].items()
            )
            if not ours or state["rounds_done"] not in (record.round for record in self.records):
                raise ValueError(f"it does not belong to {ROUNDS}")
        except Exception as error:  # A damaged archive or pickle can raise nearly anything.
            cause = "it holds more than plain data" if isinstance(error, pickle.UnpicklingError) else error
            raise InputError(
                f"Cannot go on from {path}, which is missing or damaged: {cause}. The records of the "
                f"{self.rounds_done} rounds done are intact. Restore the checkpoint, or start again in "
                "another output_dir."
            ) from error
        self.records = [record for record in self.records if record.round <= state["rounds_done"]]
        moved: dict[str, Any] = _model_sized_to(device, state, len(state["weights"]))
        return moved


def check_continues(earlier: Run, settings: dict[str, Any]) -> None:
    before, now = _defining(earlier.config), _defining(with_defaults(settings))
    differences = [
        f"\n  {key}: {before.get(key, 'unset')!r} there, {now.get(key, 'unset')!r} here"
        for key in sorted(before.keys() | now.keys())
        if before.get(key) != now.get(key)
    ]
    if differences:
        raise InputError(f"{earlier.folder} holds a run with other settings. {ELSEWHERE}{''.join(differences)}")
    if (done := earlier.records[-1].round) > (rounds := settings["federation"]["rounds"]):
        raise InputError(f"{earlier.folder} holds {done} rounds, and federation.rounds is {rounds}. {ELSEWHERE}")


def _defining(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings that decide what a round does. More rounds only extend a run."""
    flat = flatten({key: value for key, value in settings.items() if key not in (*OPERATIONAL_KEYS, "names")})
    flat.pop("federation.rounds", None)
    return flat


def _gpus_to(device: torch.device) -> dict[str, str]:
    return {f"cuda:{index}": str(device) for index in range(128)}


def _model_sized_to(device: torch.device, state: Any, size: int) -> Any:
    """`state` with its vectors on the model's device. Small matrices stay on the CPU even in a GPU run."""
    if isinstance(state, torch.Tensor):
        return state.to(device) if state.shape[-1:] == (size,) else state
    if isinstance(state, dict):
        for key, value in state.items():
            state[key] = _model_sized_to(device, value, size)
    return type(state)(_model_sized_to(device, each, size) for each in state) if type(state) in (list, tuple) else state
