"""A text file's lines, within the limit on their length."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from grmp.errors import InputError

MAX_ROW_CHARACTERS = 1_000_000
UNPACKERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


@contextmanager
def opened(path: Path, mode: str, encoding: str | None = None) -> Iterator[IO[Any]]:
    """The file, unpacked if its suffix says that it is compressed."""
    try:
        with UNPACKERS.get(path.suffix.lower(), open)(path, mode, encoding=encoding) as file:
            yield file
    except (EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"Cannot unpack {path}, which is cut short or damaged: {error}.") from error


def measure(path: Path, most_bytes: int) -> tuple[int, int]:
    """The unpacked bytes and the line feeds, found at the speed of the disk. It stops past `most_bytes`."""
    size = lines = 0
    with opened(path, "rb") as file:
        while size <= most_bytes and (block := file.read(1 << 20)):
            size, lines = size + len(block), lines + block.count(b"\n")
    return size, lines


def read_lines(path: Path, encoding: str, longest: int = MAX_ROW_CHARACTERS) -> Iterator[str]:
    """The lines of a file, with every kind of line end as "\\n"."""
    advice = "Save the file as UTF-8, or name its encoding with data.encoding (such as cp1252 or utf-16)."
    number = 0
    try:
        with opened(path, "rt", encoding) as file:
            for number, line in enumerate(iter(partial(file.readline, longest + 1), ""), 1):
                if len(line) > longest:
                    raise InputError(
                        f"{path}, row {number}: longer than the limit of {longest:,} characters. "
                        "Shorten it: models read only the start of a text."
                    )
                if "\0" in line:
                    raise InputError(f"{path}, row {number}: holds a NUL, so it is not {encoding} text. {advice}")
                # Files that were joined end to end keep a byte-order mark at each seam.
                yield line.removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        number += error.object[: error.start].count(b"\n") + 1  # The decoder works a block ahead.
        raise InputError(f"{path}, row {number}: not {encoding} text ({error.reason}). {advice}") from error
    except (LookupError, UnicodeError) as error:
        raise InputError(f"Cannot read {path} as {encoding}: {error}. {advice}") from error
