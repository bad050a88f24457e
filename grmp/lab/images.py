"""An image data set, from the Hugging Face hub or from a folder."""

from pathlib import Path

from grmp.data.hub import fetch
from grmp.data.reading.pictures import read_pictures
from grmp.errors import InputError, check_choice
from grmp.lab.samples import Samples
from grmp.lab.table import labelled_samples


def load(
    path: str | None,
    subset: str | None,
    split: str,
    image_column: str | None,
    label_column: str | None,
    max_rows: int,
    max_side: int,
) -> Samples:
    """The settings are described in conf/lab/data/images.yaml."""
    if path is None:
        raise InputError("data=images needs a folder or the name of a data set: add data.path=NAME.")
    parts = fetch(str(Path(str(path)).expanduser()), subset, None, "data=csv data.path=FILE")
    check_choice("data.split", split, parts)
    found = read_pictures(parts[split], path, image_column, label_column, max_rows, max_side)
    return labelled_samples(path, found.pixels, found.labels, notes=found.notes, unlabelled=found.unlabelled)
