"""A data set of the Hugging Face hub, or a folder laid out like one. `datasets` runs no code from either."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from grmp.core.examples import Splits
from grmp.data.labelled import Labelled, split_labelled
from grmp.data.labels import plain_name
from grmp.data.reading.columns import Columns
from grmp.data.reading.tables import check_size, from_arrow
from grmp.data.rows import Rows
from grmp.data.splitting import Sizes
from grmp.errors import InputError

if TYPE_CHECKING:
    from datasets import DatasetDict


def is_public(name: str) -> bool:
    return not Path(name).exists()


def fetch(name: str, subset: str | None, revision: str | None, instead: str) -> "DatasetDict":
    """Every split of a data set. `instead` gives the settings that would read a file in its place."""
    import datasets

    try:
        # The library would keep a copy of a user's own folder in its cache.
        with nullcontext() if is_public(name) else TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            builder = datasets.load_dataset_builder(name, subset, revision=revision, cache_dir=scratch)
            declared = (builder.info.splits or {}).values()
            check_size(name, size=builder.info.dataset_size or 0, rows=sum(part.num_examples for part in declared))
            builder.download_and_prepare()
            check_size(name, size=builder.info.dataset_size or 0)
            return builder.as_dataset(in_memory=scratch is not None)
    except InputError:
        raise
    except Exception as error:  # The hub's client, its HTTP library and Arrow share no narrower class.
        raise InputError(
            f"Cannot load the data set {name}: {error}\n"
            f"Check its name and the connection to the hub, or read a file with {instead}."
        ) from error


def read_split(parts: "DatasetDict", name: str, split: str, columns: Columns) -> tuple[Labelled, tuple[str, ...]]:
    """A split's rows, and the class names that the data set declares, if any."""
    source = f"{name} ({split})"
    if not len(parts.get(split, ())):
        raise InputError(f"{name} has no rows in a split called {split!r}; its splits are {', '.join(parts)}.")
    data = parts[split]
    check_size(source, size=data.data.nbytes, rows=len(data))
    rows = Labelled.select(from_arrow(data.with_format("arrow")[:]), source, columns)
    classes = tuple(map(plain_name, getattr(data.features[rows.notes["label_column"]], "names", ())))
    if classes and (rows.table["label"] != "-1").any():
        rows = rows.only_labelled([-1])  # How the library writes a label that is withheld.
    if classes:
        withheld = "is withheld or unknown. Choose a labelled split with data.test_split, or null."
        rows = rows.renamed({str(index): label for index, label in enumerate(classes)}, withheld)
    if columns.unlabelled is not None or not classes:
        rows = rows.only_labelled(columns.unlabelled)
    return rows, classes


def load(
    seed: int,
    name: str | None,
    subset: str | None,
    revision: str | None,
    train_split: str,
    test_split: str | None,
    columns: Columns,
    sizes: Sizes,
) -> Splits[Rows]:
    """The settings are described in conf/data/hub.yaml."""
    if name is None:
        raise InputError("data=hub needs data.name=OWNER/NAME, a data set on the hub.")
    name, subset, revision = str(name), _text(subset), _text(revision)
    parts = fetch(name, subset, revision, "data=custom data.path=FILE")
    train, declared = read_split(parts, name, train_split, columns)
    if test_split == "auto":
        test_split = next((part for part in ("test", "validation") if part in parts), None)
    test = None
    if test_split not in (None, train_split):
        same = replace(
            columns,
            text_column=train.notes["text_columns"],
            label_column=train.notes["label_column"],
            client_column=None,
        )
        test, _ = read_split(parts, name, str(test_split), same)
    splits = split_labelled(name, declared or train.classes(), train, test, sizes, seed)
    return replace(splits, public=is_public(name))


def _text(value: object) -> str | None:
    """Hydra reads a subset such as 2020 as a number."""
    return None if value is None else str(value)
