"""Nodes of settings to objects."""

import copy
import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar, get_args

import hydra

from grmp.core.settings import GIVEN, Settings, check_setting
from grmp.errors import InputError

Built = TypeVar("Built")


def locate(name: object) -> Any:
    if not isinstance(name, str):
        raise InputError(f"A _target_ must name a class or a function, and cannot be {name!r}.")
    try:
        return hydra.utils.get_object(name)
    except (ImportError, ValueError) as error:
        raise InputError(f"Cannot import {name}: {error.__cause__ or error}") from error


def build(node: Settings, **extra: Any) -> Any:
    """Call a node's `_target_` with its settings and `extra`. Nested nodes with a `_target_` are built first.

    Unlike Hydra's `instantiate`, this leaves dataclasses, tensors and text with "${" as they are.
    """
    if GIVEN in node:
        from grmp.core.given import given  # It needs torch, which the lab does not.

        return copy.deepcopy(given(node).original)
    arguments = {
        key: build(value) if isinstance(value, dict) and "_target_" in value else value
        for key, value in node.items()
        if key != "_target_"
    }
    return construct(locate(name := node.get("_target_")), arguments | extra, of=f" of {name}")


def construct(target: Callable[..., Built], arguments: Settings, key: str = "", of: str = "") -> Built:
    """`target(**arguments)`, where a parameter that is one of grmp's dataclasses takes a group of settings.

    A function's such parameter takes its fields from among the other settings.
    Messages put `key` before a setting's name, and `of` after it.
    """
    parameters = inspect.signature(target).parameters
    named = {
        name: each for name, each in parameters.items() if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
    }
    for name, each in named.items() if inspect.isfunction(target) else ():
        if _is_ours(each.annotation) and name not in arguments:
            own = {field.name: arguments[field.name] for field in fields(each.annotation) if field.name in arguments}
            arguments = {other: value for other, value in arguments.items() if other not in own}
            arguments[name] = construct(each.annotation, own, key, of)
    if not any(each.kind == each.VAR_KEYWORD for each in parameters.values()):
        for name in sorted(map(str, arguments.keys() - named.keys())):
            raise InputError(f"Unknown setting {key}{name}{of}.")
    typed, ours = dict(arguments), str(getattr(target, "__module__", "")).startswith("grmp.")
    for name, parameter in named.items():
        if name in arguments:
            # A user's annotation need not be the whole truth.
            if ours or isinstance(arguments[name], dict) or parameter.annotation in (bool, "bool"):
                typed[name] = _as_annotated(arguments[name], parameter.annotation, f"{key}{name}", of)
        elif parameter.default is parameter.empty:
            raise InputError(f"Missing setting {key}{name}{of}.")
    return target(**typed)


def group(key: str, value: object) -> Settings:
    if not isinstance(value, dict):
        raise InputError(f"{key} is a group of settings, and cannot be {value!r}.")
    return value


def _as_annotated(value: Any, annotation: Any, key: str, of: str) -> Any:
    kind, *others = get_args(annotation) if type(None) in get_args(annotation) else (annotation,)
    if _is_ours(kind) and not isinstance(value, kind) and not (others and value is None):
        return construct(kind, group(key + of, value), f"{key}.")
    if annotation in (bool, "bool"):
        check_setting(key + of, value, bool)
    return value


def _is_ours(annotation: Any) -> bool:
    return isinstance(annotation, type) and is_dataclass(annotation) and annotation.__module__.startswith("grmp.")
