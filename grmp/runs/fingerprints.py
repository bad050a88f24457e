"""Which code stands behind each object of a run: a revision for grmp's own, and hashes for a user's."""

import ast
import re
import sys
import sysconfig
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from inspect import isclass, isfunction, ismodule, unwrap
from pathlib import Path
from types import CodeType
from typing import Any

import xxhash

from grmp.core.building import locate
from grmp.core.settings import GIVEN, Settings
from grmp.errors import InputError
from grmp.records import shipped
from grmp.records.code import FIRST_REVISION, Code
from grmp.records.settings import nodes

_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib")).resolve()
_CONSTANTS = (bool, int, float, str, bytes, tuple, type(None))
# What each imported module was when it was first met. A reload gives it a new spec.
_as_imported: dict[str, tuple[ModuleSpec | None, str, set[str]]] = {}
_as_first_met: dict[int, tuple[object, str]] = {}


def code_of(settings: Settings, *, as_imported: bool = False) -> Code:
    """Python goes on running a module as it imported it. A later edit is refused, or with `as_imported` ignored."""
    return {key: _of_node(node, as_imported) for key, node in nodes(settings)}


def _of_node(node: Settings, as_imported: bool) -> dict[str, Any]:
    if GIVEN not in node:
        revision = shipped.revision(node["_target_"])
        return {"revision": revision} if revision else _fingerprint(locate(node["_target_"]), as_imported)
    from grmp.core.given import given  # It needs torch, which the lab does not.

    parts: dict[str, list[Any]] = {}
    for each in given(node).definitions:
        ours = each.__module__.startswith("grmp.")
        found = {"revision": shipped.revision(f"{each.__module__}.{each.__qualname__}") or 1}
        for name, value in (found if ours else _fingerprint(each, as_imported)).items():
            parts.setdefault(name, []).append(value)
    return {name: max(each) if name == "revision" else "".join(dict.fromkeys(each)) for name, each in parts.items()}


def _fingerprint(definition: Any, as_imported: bool) -> dict[str, Any]:
    ancestors = [each for each in getattr(definition, "__mro__", [definition]) if hasattr(each, "__qualname__")]
    inherited = filter(None, (shipped.revision(f"{each.__module__}.{each.__qualname__}") for each in ancestors))
    fingerprint: dict[str, Any] = {"revision": total} if (total := sum(inherited)) else {}
    home = getattr(definition, "__module__", "")
    # A package of attacks or defenses is the user's own wherever it is installed. scikit-learn is not.
    package = home.partition(".")[0] if any(each.__module__.startswith("grmp.") for each in ancestors) else None
    pending, seen = {home}, {"__main__"}
    if _spec(home) is None:
        parts = list(_live_parts(definition, home, pending, set()))
        fingerprint[home] = xxhash.xxh3_64_hexdigest(repr(parts).encode())
    while pending - seen:
        seen.add(name := min(pending - seen))
        spec = _spec(name)
        if spec and spec.origin and spec.origin.endswith(".py") and _belongs(name, Path(spec.origin), home, package):
            fingerprint[name], imported = _read_module(spec, as_imported)
            pending |= imported
    return fingerprint or dict(FIRST_REVISION)


def _belongs(name: str, path: Path, home: str, package: str | None) -> bool:
    top = name.partition(".")[0]
    if top == "grmp":  # New work inside the checkout: its own file, or its own folder.
        folder = home.rpartition(".")[0]
        return name == home or (home.startswith("grmp.") and folder.count(".") > 1 and name.startswith(f"{folder}."))
    installed = {"site-packages", "dist-packages"} & {*path.parts} or path.resolve().is_relative_to(_STANDARD_LIBRARY)
    return top == package or not installed


def _spec(name: str) -> ModuleSpec | None:
    """Where a module lies, found without importing anything. None for a script or a notebook."""
    if name in sys.modules:
        return None if name == "__main__" else getattr(sys.modules[name], "__spec__", None)
    parent = name.rpartition(".")[0]
    if not parent:
        return find_spec(name) if name else None
    folders = getattr(_spec(parent), "submodule_search_locations", None)
    # As a top-level name: a namespace package would look for its parent among the imported modules.
    spec = PathFinder.find_spec(name.rpartition(".")[2], list(folders)) if folders else None
    if spec:
        spec.name = name
    return spec


def _read_module(spec: ModuleSpec, as_imported: bool) -> tuple[str, set[str]]:
    """A hash that comments, docstrings and layout leave alone, and the modules that it may import."""
    known = _as_imported.get(spec.name)
    if known and known[0] is spec and as_imported:
        return known[1:]
    try:
        tree = ast.parse(Path(str(spec.origin)).read_bytes())
    except (OSError, SyntaxError) as error:
        raise InputError(f"Cannot read the module {spec.name}: {error}") from error
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    digest = xxhash.xxh3_64_hexdigest(ast.unparse(tree).encode())
    if known and known[0] is spec and known[1] != digest:
        raise InputError(
            f"The code of {spec.name} has changed since Python imported it, so the old code would run. "
            "Reload it with importlib.reload, or restart Python."
        )
    loaded = vars(sys.modules[spec.name]).values() if spec.name in sys.modules else ()
    names = {*_imports(tree, spec.parent or ""), *(each.__name__ for each in loaded if ismodule(each)), spec.name}
    imported = {name.rsplit(".", depth)[0] for name in names for depth in range(name.count(".") + 1)}
    _as_imported[spec.name] = spec, digest, imported
    return digest, imported


def _imports(tree: ast.Module, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        match node:
            case ast.Import(names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module, names, level) if package.count(".") + bool(package) >= level:
                parent = resolve_name("." * level + (module or ""), package)
                yield from (f"{parent}.{alias.name}" for alias in names)
            case ast.Call(
                ast.Attribute(attr="import_module") | ast.Name("import_module" | "__import__"),
                [ast.Constant(str(name)), *_],
            ):
                yield resolve_name(name, package) if package else name.lstrip(".")


def _live_parts(thing: Any, home: str, modules: set[str], seen: set[int]) -> Iterator[object]:
    """What a definition in a script or notebook is made of and refers to. The lines that start runs are no part."""
    thing = unwrap(getattr(thing, "fget", thing))
    if isinstance(thing, CodeType):
        yield thing.co_code, thing.co_names
        for constant in thing.co_consts:
            yield from _live_parts(constant, home, modules, seen)
    elif isinstance(thing, frozenset):
        yield sorted(map(repr, thing))
    elif isinstance(thing, _CONSTANTS):
        yield _spelt(thing)
    elif isinstance(thing, list | dict):  # As it was at first: a run may fill it with notes.
        yield _as_first_met.setdefault(id(thing), (thing, _spelt(thing)))[1]
    elif ismodule(thing) or getattr(thing, "__module__", home) != home:
        modules.add(thing.__name__ if ismodule(thing) else str(thing.__module__))
    elif id(thing) not in seen:
        seen.add(id(thing))
        members = []
        if isclass(thing):
            members = [*thing.__bases__, *(each for key, each in vars(thing).items() if _is_written(key, each))]
        elif isfunction(thing):
            used = (thing.__globals__[name] for name in _names(thing.__code__) if name in thing.__globals__)
            members = [thing.__code__, thing.__defaults__, thing.__kwdefaults__, *used]
        for member in members:
            yield from _live_parts(member, home, modules, seen)


def _spelt(value: object) -> str:
    return re.sub(r" at 0x\w+", "", repr(value))


def _is_written(key: str, member: object) -> bool:
    return isfunction(member) or not key.startswith(("__", "_abc_"))


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
