"""Overrides as people type them, in the form that Hydra reads as they mean it."""

import json
import re
from collections.abc import Iterable

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from grmp.errors import InputError

# Settings whose values are text, even where they look like 1.50, 9_11 or true.
_TEXT = re.compile(
    r"output_dir|target\.(keywords|trigger)|task\.field|(model|data)\.name|cache\.dir|federation\.attacker_ids|logger\.(project|entity|group|tags)"
    r"|data\.(path|test_path|subset|revision|\w*split|\w+_column|ignore|unlabelled)"
)
_CLASS = re.compile(r"(target|attack)\.(source|destination|target)")
_HYDRAS_OWN = re.compile(
    r"""(^|[,\[])\s*(['"{]|(choice|range|interval|glob|sort|shuffle|tag|str|int|float|bool)\()|\$\{|\\,"""
)


def as_typed(override: str) -> str:
    """With quotes around each value that Hydra would misread. Others stay, as they name a sweep's cells."""
    key, equals, value = override.partition("=")
    if equals and not _HYDRAS_OWN.search(value):
        listed = value.startswith("[")
        values = re.sub(r"[^,\[\]]+" if listed else r"[^,]+", lambda found: _quoted(key, found[0], listed), value)
        override = f"{key}={values}"
    try:
        OverridesParser.create().parse_override(override)
    except HydraException as error:
        example = f"'{key}=\"{value}\"'" if equals else "KEY=VALUE, with quotes around one that holds spaces"
        raise InputError(
            f"Cannot read {key}{equals}{value}: {str(error).splitlines()[0]}. If it is meant as text, write {example}."
        ) from error
    return override


def keys_of(overrides: Iterable[str]) -> set[str]:
    return {override.partition("=")[0].lstrip("+~") for override in overrides}


def _quoted(key: str, typed: str, listed: bool) -> str:
    text, name = typed.strip(), key.lstrip("+")
    try:
        read = OverridesParser.create().parse_override(f"key={text}").value()
    except HydraException:
        misread = bool(_TEXT.fullmatch(name) or _CLASS.fullmatch(name)) or "=" in text or not text.isascii()
    else:
        kept = isinstance(read, str) or (type(read) is int and str(read) == text) or (read is None and not listed)
        misread = bool(_TEXT.fullmatch(name)) and not kept
    return QuotedString(text, Quote.single).with_quotes() if misread else typed


def literal(value: object) -> str:
    """A number, a switch or a text, as an override spells it."""
    return QuotedString(value, Quote.single).with_quotes() if isinstance(value, str) else json.dumps(value)
