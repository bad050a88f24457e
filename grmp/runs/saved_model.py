"""The folder model/ of a run. grmp replaces only files that it wrote itself, and that nobody has changed."""

import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path

import xxhash

from grmp.core.files import PARTIAL
from grmp.errors import InputError
from grmp.runs.folders import writing
from grmp.runs.storage import MODEL, RunFolder


class SavedModel:
    """The summary's `model_files` has the hashes that each of those files may have."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder, self.path = folder, folder.path / MODEL
        present = [path for path in self.path.glob("*") if path.is_file()]
        written: dict[str, list[str]] = folder.summary.get("model_files", {})
        if folder.summary.get("upgraded", {}).get("saved_model") and "model_files" not in folder.summary:
            written = folder.summary["model_files"] = {path.name: [_hash(path)] for path in present}
        self._written = written
        known = [path for path in present if path.name in written]
        # Beside a model of ours, a user's notes and the like are in nobody's way.
        self.foreign = [path for path in known if _hash(path) not in written[path.name]] if known else present
        self.ours = bool(known) and not self.foreign

    def check_writable(self) -> None:
        if self.foreign:
            raise InputError(
                f"{self.foreign[0]} is not as grmp saved it, and save_model=true would replace it. "
                f"Move {self.path} away, or leave out save_model."
            )

    def replace(self, save: Callable[[Path], None]) -> None:
        """`save` writes the model into the folder that it is given."""
        draft = self.path.with_suffix(PARTIAL)
        try:
            with writing(self.path):
                shutil.rmtree(draft, ignore_errors=True)
                save(draft)
                new = {path.name: [_hash(path)] for path in draft.iterdir()}
                self.foreign = [
                    self.path / name for name in new if name not in self._written and (self.path / name).exists()
                ]
                self.check_writable()
                # First, so that after a kill the old files and the new are both known.
                self._folder.update(model_files={name: self._written.get(name, []) + new[name] for name in new})
                self.path.mkdir(exist_ok=True)
                for name in new:
                    (draft / name).replace(self.path / name)
                self._folder.update(model_files=new)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()
