"""grmp from Python. Imports wait until they are needed, so that `aggregate` need not wait for a run's."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from grmp.core.attack import Attack
from grmp.core.given import offering
from grmp.errors import InputError
from grmp.integrations.rules import AnyDefense, as_defense
from grmp.integrations.rules import aggregate as aggregate
from grmp.integrations.rules import rule as rule
from grmp.records import Run

if TYPE_CHECKING:
    import pandas as pd

    from grmp.reporting.paper_tables import Spread
    from grmp.reporting.tables import Table
    from grmp.runs.replaying import Replay

Folder = Run | Path | str


def run(*overrides: str, attack: Attack | str | None = None, defense: AnyDefense | None = None) -> Run:
    """What the command `grmp` does with these overrides. Returns the run's records, summary and folder.

    `attack` and `defense` are names, or your own objects, of which the run takes copies.
    """
    from grmp.commands.launching import output_folder
    from grmp.runs import runner
    from grmp.runs.composing import compose_with
    from grmp.runs.overrides import keys_of

    named, objects = _choices(overrides, attack=attack, defense=defense)
    with offering(objects) as nodes:
        settings = compose_with(named, nodes)
        return runner.run(settings, output_folder(settings), typed=keys_of(named))


def evaluate(*overrides: str, defense: AnyDefense | None = None, quick: bool = False) -> dict[str, Any]:
    """What the command `grmp-evaluate` does. `defense` is a shipped rule's name, or your own. Returns the verdict."""
    from grmp.studies import evaluation

    named, objects = _choices(overrides, defense=defense)
    with offering(objects) as nodes:
        return evaluation.evaluate(named, quick=quick, own=nodes.get("defense"))


def replay(
    folder: Folder, defense: AnyDefense | None = None, *, rounds: Sequence[int] | None = None, **settings: Any
) -> "Replay":
    """A rule's `Aggregation` for each round that `record_updates` kept, or for those `rounds`. Nothing is trained.

    Without a `defense`, or with its name, it is the run's own. `settings` are those of `rule`.
    """
    from grmp.runs import replaying

    return replaying.replay(_path(folder), defense, rounds, settings)


def rounds(*folders: Folder) -> "pd.DataFrame":
    """A row for each round of every run at or below `folders`, as in a report's tables/rounds.csv."""
    import pandas as pd

    from grmp.reporting.study_tables import rounds_table

    found = rounds_table(_study(folders))
    return pd.DataFrame(found.rows, columns=list(found.header))


def table(
    *folders: Folder,
    metric: str = "mean_asr",
    attacks: Sequence[str] = (),
    defenses: Sequence[str] = (),
    names: Mapping[str, str] | None = None,
    spread: "Spread" = "interval",
    baseline: str | None = None,
) -> "Table":
    """Attacks against defenses, for a paper: call its `latex()`, `markdown()` or `csv()`.

    With a `baseline`, each cell is the difference from that attack or defense, paired by seed.
    """
    from grmp.reporting.paper_tables import Selection, paper_table

    return paper_table(_study(folders), metric, Selection(attacks, defenses, names or {}, spread), baseline)


def _choices(overrides: Sequence[str], **roles: Any) -> tuple[list[str], dict[str, object]]:
    """The overrides with those roles that are names, and the roles that are objects."""
    for each in (each for each in overrides if not isinstance(each, str)):
        raise InputError(
            f"An override is a text such as 'seed=1', not {each!r:.80}. Give objects as defense= or attack=."
        )
    objects = {role: each for role, each in roles.items() if not isinstance(each, str | None)}
    if not isinstance(objects.get("attack"), Attack | None):
        raise InputError(f"An attack is a name or an instance of a grmp.Attack, not {objects['attack']!r:.80}.")
    if "defense" in objects:
        objects["defense"] = as_defense(objects["defense"])
    return [*(f"{role}={each}" for role, each in roles.items() if isinstance(each, str)), *overrides], objects


def _path(folder: Folder) -> Path:
    return folder.folder if isinstance(folder, Run) else Path(folder).expanduser()


def _study(folders: Sequence[Folder]) -> Any:
    from grmp.reporting.conditions import build_study
    from grmp.reporting.discovery import find_runs

    if not folders:
        raise InputError("Name the folder of a run, a sweep or an evaluation.")
    return build_study(find_runs(list(map(_path, folders))))
