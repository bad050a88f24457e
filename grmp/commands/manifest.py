"""The commands `grmp-lab manifest` and `grmp-lab verify`."""

import argparse
import json
import re
from pathlib import Path
from typing import Any

from grmp.errors import InputError
from grmp.lab.manifest import Manifest, compare
from grmp.reporting.tables import cell_text


def main(arguments: list[str]) -> int:
    """The exit status: 0 if all is well, 1 if the rows differ from the manifest's, 2 on an error."""
    parser = _parser()
    options = parser.parse_args(arguments)
    given = {"encoding": options.encoding, "separator": options.separator, "header": options.header}
    reading = {name: value for name, value in given.items() if value is not None}
    manifest = options.manifest or Path(f"{options.file}.manifest.json")
    try:
        if options.command == "verify":
            return 0 if _verify(options.file, manifest, reading) else 1
        recorded = Manifest.of(options.file, options.source, **reading)
        recorded.write(manifest)
    except (InputError, OSError) as error:
        # The reader names its options as settings.
        parser.exit(2, re.sub(r"(?<= )data\.(?=encoding|separator|header)", "--", f"Error: {error}\n"))
    print(f"Recorded {len(recorded.rows)} rows in {manifest}.")
    return 0


def _verify(file: Path, manifest: Path, reading: dict[str, Any]) -> bool:
    then = Manifest.read(manifest)
    now = Manifest.of(file, names=[name for name in then.columns if not name.isdecimal()], **then.reading | reading)
    print(cell_text(f"The manifest has {len(then.rows)} rows from {then.source}, recorded {then.created}."))
    if then.columns != now.columns:
        print(f"The columns were {then.columns} and are {now.columns}, so the rows cannot be compared.")
        return False
    found = compare(then, now)
    for change in found.changed:
        moved = f" (was row {change.was})" * (change.was != change.now)
        print(f"changed: row {change.now}{moved}, in {', '.join(map(repr, change.columns))}")
    for row in found.added:
        print(f"added: row {row}")
    for row in found.removed:
        print(f"removed: what was row {row}")
    print(f"{len(found.changed)} changed, {len(found.added)} added, {len(found.removed)} removed.")
    if found.reordered:
        print("The rows are in another order.")
    elif found.intact and then.file_sha256 != now.file_sha256:
        print("The file differs outside its rows' values, such as in its line ends or the order of its columns.")
    return found.intact


def _parser() -> argparse.ArgumentParser:
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("file", type=Path, help="a table, such as a CSV file")
    shared.add_argument("manifest", type=Path, nargs="?", help="default: FILE.manifest.json")
    shared.add_argument("--encoding", help="default: UTF-8")
    shared.add_argument("--separator", help="default: found from the file")
    shared.add_argument("--header", type=json.loads, help="true, false or its row number; default: found")
    parser = argparse.ArgumentParser(prog="grmp-lab")
    commands = parser.add_subparsers(dest="command", required=True)
    record = commands.add_parser("manifest", parents=[shared], description="Record a table's rows.")
    record.add_argument("--source", help="where the data came from; default: the file's name")
    commands.add_parser("verify", parents=[shared], description="Name the rows added, removed or changed.")
    return parser
