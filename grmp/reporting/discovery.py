"""Finding run folders, and naming them without a trace of where they lie."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from grmp.errors import InputError
from grmp.records import ROUNDS, SET_ASIDE, SUMMARY, Run, read_run

# From the root, "/" or a drive such as "C:\", to the start of the last name.
FOLDERS_OF_A_PATH = re.compile(r"""(?<![^\s'"(=\[])(?:/|[A-Za-z]:[/\\])(?:[^\s/\\'"]+[/\\])+(?=[^\s/\\'"])""")


def find_runs(folders: Sequence[Path]) -> dict[str, Run]:
    """Every run at or below `folders`, once, by its path from what the folders have in common.

    Runs that were set aside count only if their folder is named.
    """
    roots = [folder.expanduser().resolve() for folder in folders]
    found: set[Path] = set()
    for given, root in zip(folders, roots, strict=True):
        if not root.is_dir():
            raise InputError(f"{given} is not a folder. Name the folder of a run or of a sweep.")
        below = {path.parent for path in root.rglob(ROUNDS) if path.with_name(SUMMARY).exists()}
        below = {folder for folder in below if SET_ASIDE not in folder.relative_to(root).parts}
        if not below:
            raise InputError(f"There is no run in {given}: no folder holds {ROUNDS} and {SUMMARY}.")
        found |= below
    base = os.path.commonpath(roots)
    return {folder.relative_to(base).as_posix(): read_run(folder) for folder in sorted(found)}


def without_folders(text: str) -> str:
    """Cut absolute paths down to their last part: a report is passed on, and is compared between machines."""
    return FOLDERS_OF_A_PATH.sub("…/", text)
