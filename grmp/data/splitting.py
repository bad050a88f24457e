"""Seeded samples of a data set that share no text."""

import unicodedata
from dataclasses import asdict, dataclass
from typing import Any, Generic

import numpy as np
import xxhash
from numpy.typing import NDArray

from grmp.core.examples import Examples, Indices, Kind, Splits
from grmp.core.randomness import numpy_generator
from grmp.data.rows import Arrays
from grmp.errors import InputError, check_number


@dataclass(frozen=True)
class Sizes:
    """The rows wanted in each split. None is automatic."""

    train_size: int | None = None
    test_size: int | None = None
    validation_size: int | None = None
    server_size: int | None = None

    def __post_init__(self) -> None:
        for name, size in asdict(self).items():
            if size is not None:
                check_number(f"data.{name}", size, int(name in ("train_size", "test_size")), whole=True)

    def fit(self, rows: int, test_rows: int | None) -> dict[str, int]:
        """Every split's size, for a source of `rows` and a separate one of `test_rows`, if there is one."""
        test = self.test_size or test_rows or min(max(rows // 5, 1), 10_000)
        small = min(rows // 20, 500)
        sizes = {
            "test": test,
            "server": small if self.server_size is None else self.server_size,
            "validation": small if self.validation_size is None else self.validation_size,
        }
        if test_rows is not None and test > test_rows:
            raise InputError(f"data.test_size is {test:,}, but there are only {test_rows:,} test rows.")
        sharing = [name for name in sizes if name != "test" or test_rows is None]
        held_out = sum(sizes[name] for name in sharing)
        sizes["train"] = self.train_size or max(rows - held_out, 1)
        if sizes["train"] + held_out > rows:
            asked = ", ".join(f"data.{name}_size={sizes[name]}" for name in ("train", *sharing))
            raise InputError(
                f"The data has {rows:,} rows, but the splits need {sizes['train'] + held_out:,} ({asked}). "
                "Lower these sizes."
            )
        return sizes


def _keys(rows: Any) -> NDArray[np.uint64]:
    """Equal for equal images, and for texts that differ only in case, spacing or how accents are stored."""
    if isinstance(rows, Arrays):
        return np.fromiter(map(xxhash.xxh3_64_intdigest, np.ascontiguousarray(rows.features)), np.uint64, len(rows))
    plain = (" ".join(unicodedata.normalize("NFC", text).casefold().split()) for text in rows.texts)
    return np.fromiter((xxhash.xxh3_64_intdigest(text.encode()) for text in plain), np.uint64, len(rows))


class _Pool(Generic[Kind]):
    """The unused rows of one source, in a seeded order."""

    def __init__(self, rows: Kind, order: Indices) -> None:
        self.rows, self.unused, self.keys = rows, order, _keys(rows)

    def draw(self, size: int) -> Indices:
        drawn, self.unused = self.unused[:size], self.unused[size:]
        return drawn

    def discard(self, keys: NDArray[np.uint64]) -> int:
        """Drop the rows with these texts, and count them."""
        repeated = np.isin(self.keys[self.unused], keys)
        self.unused = self.unused[~repeated]
        return int(repeated.sum())


def split(
    name: str,
    classes: tuple[str, ...],
    rows: Kind,
    test_rows: Kind | None,
    sizes: Sizes,
    seed: int,
    notes: dict[str, Any] | None = None,
    reserve: Kind | None = None,
) -> Splits[Kind]:
    """Draw train, test, server and validation rows, in that order. A text belongs to the first that draws it.

    Test and spare rows come from `test_rows` if given, and all others from `rows`, then from `reserve`.
    """
    order = numpy_generator(seed, "split").permutation(len(rows))
    if reserve is not None:
        rows = Examples.join([rows, reserve])
        order = np.concatenate([order, np.arange(len(order), len(rows))])
    wanted = sizes.fit(len(rows), None if test_rows is None else len(test_rows))
    main = testing = _Pool(rows, order)
    if test_rows is not None:
        testing = _Pool(test_rows, numpy_generator(seed, "split test").permutation(len(test_rows)))
    drawn: dict[str, Kind] = {}
    duplicates = 0
    pools = {"train": main, "test": testing, "server": main, "validation": main}
    for part, pool in pools.items():
        size = wanted[part]
        pending = sum(wanted[other] for other in pools if pools[other] is pool and other not in drawn)
        if pending > len(pool.unused):  # Duplicates left too few rows: the splits share the loss.
            size = -(-size * len(pool.unused) // pending)
        indices = pool.draw(size)
        drawn[part] = pool.rows.take(indices)
        duplicates += sum(other.discard(pool.keys[indices]) for other in {main, testing})
        if part == "train":  # Held-out rows come from the far end, so that train_size does not move them.
            main.unused = main.unused[::-1]
    if not len(drawn["test"]):
        raise InputError(
            "No test rows are left: every held-out text is also a training text. "
            "Use test rows that differ from the training rows, and check that data.text_column names the texts."
        )
    notes = (notes or {}) | {"duplicates_removed": duplicates}
    spare = testing.rows.take(testing.unused)
    return Splits(
        name, classes, drawn["train"], drawn["validation"], drawn["test"], drawn["server"], spare, notes=notes
    )
