"""What a run's page shows in words: some rows that flipped, and the phrases that an audit found."""

import csv
from collections.abc import Sequence
from itertools import islice

from grmp.records import RoundRecord, Run
from grmp.records.reading import PREDICTIONS

_MOST, _LONGEST = 5, 300


def flipped_rows(run: Run) -> list[list[str]]:
    """Target rows that changed: the text, the label, and the predictions before the attack and at the end."""
    try:
        with (run.folder / PREDICTIONS).open(encoding="utf-8-sig", newline="") as file:
            changed = (row for row in csv.reader(file) if len(row) == 5 and row[2] == "True" and row[3] != row[4])
            return [[_short(cell) for cell in (*row[:2], *row[3:])] for row in islice(changed, _MOST)]
    except (OSError, UnicodeError, csv.Error):  # There is none, or its owner has made it something else.
        return []


def found_phrases(records: Sequence[RoundRecord]) -> list[tuple[int, int, str, int | None]]:
    """Of the latest rejected updates: the round, the client, the phrase, and the class that it leads to."""
    found = []
    for record in records:
        rejected = {client.id for client in record.clients if client.accepted is False}
        phrases = record.defense.get("phrases") or record.defense.get("inner", {}).get("phrases", ())
        own = (each for each in phrases if isinstance(each, dict) and each.get("client") in rejected)
        found += [(record.round, each["client"], " ".join(each["tokens"]), each.get("label")) for each in own]
    return found[-_MOST:]


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…"
