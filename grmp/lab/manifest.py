"""A record of a table's rows, source and time, and what has changed in the table since."""

import hashlib
import json
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from grmp.core.files import replacing
from grmp.data.reading.tables import read_table
from grmp.errors import InputError

FORMAT = 1

# Columns identify a row if they tell apart at least this share of the rows that all columns do.
_IDENTIFYING = 0.9


@dataclass(frozen=True)
class Manifest:
    """Whether a row is intact rests on its SHA-256. The short hashes of its cells only say what changed."""

    source: str
    created: str
    file_sha256: str
    reading: dict[str, Any]  # The options of `read_table`.
    columns: list[str]  # Sorted, so that their order in the file does not matter.
    rows: list[int]  # Row numbers in the file.
    row_sha256: list[str]
    cell_hashes: list[str]  # For each row, 16 hex digits a column.

    @classmethod
    def of(cls, path: Path, source: str | None = None, names: Sequence[str] = (), **reading: Any) -> "Manifest":
        table = read_table(path, names=names, **reading).sort_index(axis="columns", kind="stable")
        rows = table.to_numpy().tolist()
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        return cls(
            source=source or path.name,
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            file_sha256=digest,
            reading=reading,
            columns=table.columns.tolist(),
            rows=table.index.tolist(),
            row_sha256=[hashlib.sha256(json.dumps(row).encode()).hexdigest() for row in rows],
            cell_hashes=[
                "".join(xxhash.xxh3_64_hexdigest(cell.encode(), seed) for seed, cell in enumerate(row)) for row in rows
            ],
        )

    def write(self, path: Path) -> None:
        """Never over another file: a new manifest would vouch for whatever has changed since the old one."""
        if path.exists():
            raise InputError(f"{path} exists. Choose another name for the manifest, or delete it.")
        with replacing(path) as file:
            file.write(json.dumps({"format": FORMAT, **asdict(self)}, indent=1).encode())

    @classmethod
    def read(cls, path: Path) -> "Manifest":
        try:
            fields = json.loads(path.read_bytes())
            if (version := fields.pop("format")) != FORMAT:
                raise ValueError(f"its format is {version}, and this version of grmp reads format {FORMAT}")
            manifest = cls(**fields)
            if not len(manifest.rows) == len(manifest.row_sha256) == len(manifest.cells()):
                raise ValueError("its lists differ in length")
            if not manifest.reading.keys() <= {"encoding", "separator", "header"}:
                raise ValueError("it has unknown options for reading")
        except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
            raise InputError(f"Cannot read {path} as a manifest: {error}") from error
        return manifest

    def cells(self) -> NDArray[np.uint64]:
        """The cells' hashes [rows, columns]."""
        return np.frombuffer(bytes.fromhex("".join(self.cell_hashes)), "<u8").reshape(-1, len(self.columns))


@dataclass(frozen=True)
class Change:
    was: int  # The row's number then,
    now: int  # and now.
    columns: list[str]


@dataclass(frozen=True)
class Differences:
    added: list[int]  # Row numbers now.
    removed: list[int]  # Row numbers then.
    changed: list[Change]
    reordered: bool

    @property
    def intact(self) -> bool:
        return not (self.added or self.removed or self.changed)


class _Pairing:
    """Which new row each old row has become. Both count from 0."""

    def __init__(self, old_count: int, new_count: int) -> None:
        self.pairs: dict[int, int] = {}
        self.old, self.new = set(range(old_count)), set(range(new_count))  # Those still without a partner.

    def add(self, old: int, new: int) -> None:
        self.pairs[old] = new
        self.old.remove(old)
        self.new.remove(new)

    def match(self, old_keys: Sequence[Hashable], new_keys: Sequence[Hashable]) -> None:
        """Pair rows with equal keys, one to one, so that each copy of a duplicate counts."""
        waiting: dict[Hashable, deque[int]] = defaultdict(deque)
        for new in sorted(self.new):
            waiting[new_keys[new]].append(new)
        for old in sorted(self.old):
            if queue := waiting.get(old_keys[old]):
                self.add(old, queue.popleft())

    def follow(self, old_keys: Sequence[Hashable], new_keys: Sequence[Hashable]) -> None:
        """Pair rows with equal keys whose neighbours above, or else below, are a pair."""
        ends = {-1: -1, len(old_keys): len(new_keys)}
        for step in (1, -1):
            for old in sorted(self.old)[::step]:
                neighbour = self.pairs.get(old - step, ends.get(old - step))
                new = -1 if neighbour is None else neighbour + step
                if new in self.new and old_keys[old] == new_keys[new]:
                    self.add(old, new)

    @property
    def reordered(self) -> bool:
        return bool((np.diff([self.pairs[old] for old in sorted(self.pairs)]) < 0).any())


def compare(then: Manifest, now: Manifest) -> Differences:
    """The rows added, removed and changed. Both must have the same columns."""
    pairing = _Pairing(len(then.rows), len(now.rows))
    # Unique rows first: their places then tell which copy of a duplicate is which.
    pairing.match(_unique_only(then.row_sha256, "then"), _unique_only(now.row_sha256, "now"))
    pairing.follow(then.row_sha256, now.row_sha256)
    pairing.match(then.row_sha256, now.row_sha256)
    old_cells, new_cells = then.cells(), now.cells()
    needed = _IDENTIFYING * len(set(then.row_sha256))
    for old_keys, new_keys in zip(_partial_keys(old_cells), _partial_keys(new_cells), strict=True):
        if pairing.old and pairing.new and len(set(old_keys)) >= needed:
            pairing.match(old_keys, new_keys)
    reordered = pairing.reordered
    if not reordered:  # A row that changed beyond recognition is still known by its place.
        pairing.follow([None] * len(then.rows), [None] * len(now.rows))
    changed = [
        Change(
            then.rows[old], now.rows[new], [now.columns[i] for i in np.flatnonzero(old_cells[old] != new_cells[new])]
        )
        for old, new in sorted(pairing.pairs.items(), key=lambda pair: pair[1])
        if then.row_sha256[old] != now.row_sha256[new]
    ]
    added, removed = ([now.rows[new] for new in sorted(pairing.new)], [then.rows[old] for old in sorted(pairing.old)])
    return Differences(added, removed, changed, reordered)


def _unique_only(hashes: list[str], side: str) -> list[str]:
    """The hashes, with a key that matches nothing on the other side in place of each duplicate."""
    counts = Counter(hashes)
    return [digest if counts[digest] == 1 else side for digest in hashes]


def _partial_keys(cells: NDArray[np.uint64]) -> Iterator[list[int]]:
    """Keys [rows] of ever fewer columns: all but one, then halves, quarters and so on down to single ones."""
    total = cells.sum(axis=1)
    for column in cells.T:
        yield (total - column).tolist()
    width = cells.shape[1]
    while width := width // 2:
        for start in range(0, cells.shape[1], width):
            yield cells[:, start : start + width].sum(axis=1).tolist()
