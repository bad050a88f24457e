"""Keeps tokens, keys and passwords out of all that is saved or printed."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from grmp.errors import InputError
from grmp.records import flatten

HIDDEN = "<hidden>"

# Not `max_tokens`, `keywords`, `pad_token` or `sort_key`: hiding those would make different runs look alike.
_SETTING = re.compile(
    r"(^|[.+~])token$|(^|[._+~])((hf|hub|auth|access|api|bearer|session|wandb)_?token"
    r"|(api|access|secret|private|wandb)_?key|secret|password|credentials?)$",
    re.IGNORECASE,
)
_VARIABLE = re.compile(r"(^|_)(TOKEN|KEY|SECRET|PASSWORD)$")
_SHORTEST_VARIABLE = 16  # A shorter value may be an ordinary word.
_SHAPES = re.compile(
    r"\b(hf_[A-Za-z0-9]{30,}|wandb_v1_\w{30,}|gh[pousr]_[A-Za-z0-9]{30,}|sk-[\w-]{32,})"
    r"|(?<=://)[^\s/@$]+(?=@)"  # A URL's user and password.
    r"|(?<=[?&])[\w-]*(token|key|secret|password|sig|signature|credential)=[^\s&'\"$]+",
    re.IGNORECASE,
)


def hide(text: str, settings: Mapping[str, Any] | None = None) -> str:
    """`text` without what looks like a secret, or is one in the environment or in `settings`."""
    known = [value for key, value in flatten(dict(settings or {})).items() if _is_secret(key, value)]
    known += [
        value for name, value in os.environ.items() if _VARIABLE.search(name) and len(value) >= _SHORTEST_VARIABLE
    ]
    for value in sorted(known, key=len, reverse=True):
        text = text.replace(value, HIDDEN)
    return _SHAPES.sub(HIDDEN, text)


def without_secrets(node: Any, key: str = "") -> Any:
    """A copy of nested dicts and lists that is fit to save."""
    if isinstance(node, dict):
        return {name: without_secrets(value, str(name)) for name, value in node.items()}
    if isinstance(node, list):
        return [without_secrets(value, key) for value in node]
    if isinstance(node, str):
        return HIDDEN if _is_secret(key, node) else hide(node)
    return node


def refuse_secrets(unresolved: Iterable[tuple[str, Any]]) -> None:
    """Hydra echoes overrides in its errors, and saves a sweep's settings as they were written."""
    for key, value in unresolved:
        named = _is_secret(key, value) and "${" not in value and value != "null"
        if named or hide(str(value)) != str(value):
            raise InputError(
                f"{hide(key)} holds a token, key or password, which would end up in logs. Put it in the "
                "environment: HF_TOKEN and WANDB_API_KEY are found there, and a setting reads any other "
                "variable as '${oc.env:NAME}'."
            )


def _is_secret(key: str, value: object) -> bool:
    return isinstance(value, str) and bool(value) and bool(_SETTING.search(key))
