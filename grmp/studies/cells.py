"""The names of a sweep's folder and of its cells. The same command must find them again."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

from grmp.records import OPERATIONAL_KEYS

_LONGEST, _READABLE = 160, 60


def sweep_name(package: str, arguments: Sequence[str]) -> str:
    """For a sweep without an `output_dir`, from its command line."""
    kept = [each for each in _defining(arguments, arguments) if each not in ("-m", "--multirun")]
    return f"sweep-{_digest(' '.join([package, *kept]))}"


def cell_folder(sweep: Path, overrides: Sequence[str], arguments: Sequence[str] = ()) -> Path:
    """By all its overrides if those are few, or if it exists so. Or else by the swept ones, and a hash of all."""
    if len(whole := cell_name(overrides, arguments)) <= _READABLE or (sweep / whole).exists():
        return sweep / whole
    ending = f"-{_digest(whole)}"
    typed = {each.replace("'", "").replace('"', "") for each in arguments}
    swept = [each for each in _defining(overrides, arguments) if each.replace("'", "").replace('"', "") not in typed]
    short = cell_name([re.sub(r"^[^=]*\.", "", each) for each in swept] or ["cell"])[: _READABLE - len(ending)]
    # Another command may have swept other keys, and met the same cell.
    return next(iter(sorted(sweep.glob(f"*{ending}"))), sweep / f"{short}{ending}")


def cell_name(overrides: Sequence[str], arguments: Sequence[str] = ()) -> str:
    """A cell's overrides as a folder name. A hash stands for whatever a file name cannot hold."""
    defining = _defining(overrides, arguments)
    name = ",".join(defining) or "defaults"
    if len(name) > _LONGEST:  # The groups and the seed say most, so they are not what is cut off.
        defining.sort(key=lambda override: "." in override.partition("=")[0])
    short = re.sub(r"=[^,=]*/", "=", ",".join(defining) or name)
    safe = re.sub(r"[^\w.,=+@-]", "_", short, flags=re.ASCII)[:_LONGEST]
    return name if safe == name else f"{safe}-{_digest(name)}"


def _defining(overrides: Sequence[str], arguments: Sequence[str]) -> list[str]:
    """What bears on the results, in a fixed order. Rounds that all cells share only extend them."""
    return sorted(
        each
        for each in overrides
        if re.split(r"[.=/@]", each.lstrip("+~"), maxsplit=1)[0] not in (*OPERATIONAL_KEYS, "hydra")
        and not (each in arguments and re.fullmatch(r"federation\.rounds=\d+", each))
    )


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:8]
