"""Prompts and responses from a file or the hub: two columns, Alpaca-style records, or chat messages."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from grmp.core.examples import Splits
from grmp.data.hub import fetch, is_public
from grmp.data.labels import in_order, tidy
from grmp.data.reading.tables import Reading, check_size, from_arrow, read_table
from grmp.data.rows import Exchanges
from grmp.data.splitting import Sizes, split
from grmp.errors import InputError

_PROMPTS = ("prompt", "instruction", "question", "query", "request", "input", "source", "text")
_RESPONSES = ("response", "output", "completion", "answer", "target")
_CONTEXTS, _CHATS = ("input", "context"), ("messages", "conversations")
_ROLES = {"human": "user", "gpt": "assistant"}


@dataclass(frozen=True)
class Parts:
    """Which columns hold what. Each is a name or a position from 1."""

    prompt_column: Any
    response_column: Any
    label_column: Any
    client_column: Any
    skip_incomplete: bool

    def select(self, table: pd.DataFrame, source: str) -> pd.DataFrame:
        """The columns prompt, response, history, label and client."""
        names = {str(name).casefold(): name for name in table.columns}

        def column(setting: str, usual: tuple[str, ...] = ()) -> str | None:
            if (given := getattr(self, setting)) is None:
                return next((names[name] for name in usual if name in names), None)
            known = {str(at): name for at, name in enumerate(table.columns, 1)} | names
            if str(given).casefold() not in known:
                raise InputError(
                    f"{source} has no column {given!r} for data.{setting}. It has {', '.join(table.columns)}."
                )
            return known[str(given).casefold()]

        prompt, response = column("prompt_column", _PROMPTS), column("response_column", _RESPONSES)
        chat = next((names[name] for name in _CHATS if name in names), None)
        if chat and self.prompt_column is None and self.response_column is None:
            turns = [_exchange(text, f"{source}, row {line}") for line, text in table[chat].items()]
            rows = pd.DataFrame(turns, table.index, ["prompt", "response", "history"], dtype=str)
        else:
            if len(table.columns) == 2 and not (prompt and response):
                others = iter(name for name in table.columns if name not in (prompt, response))
                prompt, response = prompt or next(others), response or next(others)
            if not prompt or not response or prompt == response:
                raise InputError(
                    f"Set data.prompt_column and data.response_column. {source} has {', '.join(table.columns)}."
                )
            texts = table[prompt]
            for name in (names[each] for each in _CONTEXTS if each in names and prompt.casefold() == "instruction"):
                texts = texts.str.strip() + "\n\n" + table[name]
            rows = pd.DataFrame({"prompt": texts, "response": table[response], "history": ""}, dtype=str)
        for part in ("prompt", "response"):
            rows[part] = rows[part].str.replace("\r\n", "\n").str.strip().str.normalize("NFC")
        for part in ("label", "client"):
            rows[part] = tidy(table[own]) if (own := column(f"{part}_column")) else "all"
        incomplete = (rows.drop(columns="history") == "").any(axis=1)
        if incomplete.all() or (incomplete.any() and not self.skip_incomplete):
            raise InputError(
                f"{source}, row {rows.index[incomplete][0]}: its prompt, response, label or client is empty, as in "
                f"{incomplete.sum():,} row(s) in all. Mend them, or add data.skip_incomplete=true."
            )
        return rows[~incomplete]


def load(
    seed: int,
    path: str | None,
    test_path: str | None,
    name: str | None,
    subset: str | None,
    reading: Reading,
    parts: Parts,
    sizes: Sizes,
) -> Splits[Exchanges]:
    """The settings are described in conf/data/prompts.yaml."""
    if (path is None) == (name is None):
        raise InputError(
            "Give prompts and responses with data.path=FILE, or else with data.name=OWNER/NAME on the hub."
        )
    tables = _from_hub(str(name), subset) if path is None else {}
    for part, file in {"train": path, "test": test_path}.items():
        if file is not None:
            known = [
                *_PROMPTS,
                *_RESPONSES,
                *(str(each) for each in (parts.prompt_column, parts.response_column) if each),
            ]
            tables[part] = str(file), read_table(file, **vars(reading), names=known, prose=True)
    chosen = {
        part: (parts if part == "train" else replace(parts, client_column=None)).select(table, source)
        for part, (source, table) in tables.items()
    }
    labels, clients = (
        in_order({each for rows in chosen.values() for each in rows["label"]}),
        in_order(set(chosen["train"]["client"])),
    )

    def exchanges(rows: pd.DataFrame, owned: bool) -> Exchanges:
        owners = pd.Index(clients).get_indexer(pd.Index(rows["client"])).astype(np.int64) if owned else None
        groups = pd.Index(labels).get_indexer(pd.Index(rows["label"])).astype(np.int64)
        return Exchanges(rows["prompt"].tolist(), rows["response"].tolist(), rows["history"].tolist(), groups, owners)

    owned = parts.client_column is not None
    sets = {part: exchanges(rows, owned and part == "train") for part, rows in chosen.items()}
    notes = {
        "rows_read": len(tables["train"][1]),
        "incomplete_rows": sum(len(tables[part][1]) - len(chosen[part]) for part in chosen),
    }
    splits = split(
        Path(str(path)).name if path else str(name), labels, sets["train"], sets.get("test"), sizes, seed, notes
    )
    source, public = (
        Exchanges.join(list(sets.values())).fingerprint,
        path is None and test_path is None and is_public(str(name)),
    )
    return replace(splits, source=source, public=public, client_names=clients if owned else ())


def _from_hub(name: str, subset: str | None) -> dict[str, tuple[str, pd.DataFrame]]:
    found, tables = fetch(name, subset, None, "data.path=FILE"), {}
    for part, usual in {"train": ("train",), "test": ("test", "validation")}.items():
        if chosen := next((each for each in usual if each in found), None):
            check_size(name, size=found[chosen].data.nbytes, rows=len(found[chosen]))
            tables[part] = f"{name} ({chosen})", from_arrow(found[chosen].with_format("arrow")[:])
    if "train" not in tables:
        raise InputError(f"{name} has no split called train; its splits are {', '.join(found)}.")
    return tables


def _exchange(text: str, place: str) -> tuple[str, str, str]:
    """A conversation's last prompt, the response to it, and the turns before."""
    try:
        turns = [
            {"role": each.get("role") or each["from"], "content": each.get("content", each.get("value"))}
            for each in json.loads(text or "[]")
        ]
        turns = [{"role": _ROLES.get(each["role"], each["role"]), "content": _text(each["content"])} for each in turns]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f'{place}: messages must be a list such as [{{"role": "user", "content": "..."}}, ...].'
        ) from error
    if [each["role"] for each in turns[-2:]] != ["user", "assistant"]:
        return "", "", ""
    return turns[-2]["content"], turns[-1]["content"], json.dumps(turns[:-2], ensure_ascii=False) if turns[:-2] else ""


def _text(content: Any) -> str:
    return content if isinstance(content, str) else "".join(part["text"] for part in content or ())
