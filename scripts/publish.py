"""Copy a sweep's records, without checkpoints, into a folder small enough to commit, and tabulate them."""

import argparse
import json
import shutil
from functools import cache
from pathlib import Path

import xxhash
import yaml

from grmp.records import CONFIG, OPERATIONAL_KEYS, ROUNDS, SUMMARY, Run
from grmp.reporting.conditions import Condition, Study, build_study
from grmp.reporting.dimensions import Flat, Label, flat_settings, full_text, side
from grmp.reporting.discovery import find_runs
from grmp.reporting.metric_names import METRICS
from grmp.reporting.study_tables import cell_parts
from grmp.reporting.tables import Cell, Table
from grmp.runs.composing import compose, searching

GROUPS = ("attack", "defense", "partition")
WHERE_ROWS_LIE = ("data.path", "data.test_path", "data.test_split_only")
COLUMNS = (
    "trust_asr",
    "mean_asr",
    "peak_asr",
    "mean_non_target_accuracy",
    "final_non_target_accuracy",
    "final_accuracy",
    "attacker_recall",
    "false_rejection_rate",
    "detection_auc",
)
LEGEND = (
    "Each cell is the mean ± half the 95% t interval over seeds, in percent but for the AUC. "
    "†: outside the defense's guarantee. ‡: nothing was applied in some rounds.\n"
)


def publish(run: Run, runs: Path) -> None:
    """The copy names no folder of the machine that ran it, and has the same name for rows from the hub or a file."""
    settings = {key: value for key, value in run.config.items() if key not in (*OPERATIONAL_KEYS, "data")}
    names = [*(settings["names"][group] for group in GROUPS), f"seed{settings['seed']}"]
    folder = runs / "-".join([*names, xxhash.xxh32_hexdigest(json.dumps(settings).encode())])
    folder.mkdir(parents=True, exist_ok=True)
    data = run.config["data"]
    settings["data"] = data | {key: Path(data[key]).name for key in ("path", "test_path") if data.get(key)}
    (folder / CONFIG).write_text(yaml.safe_dump(settings, sort_keys=False), encoding="utf-8")
    for name in (ROUNDS, SUMMARY):
        shutil.copyfile(run.folder / name, folder / name)


def _cell(run: Run) -> frozenset[tuple[str, object]]:
    """Equal for a run and the committed one that it replaces."""
    settings = flat_settings(run.config) | {"seed": run.config["seed"]}
    return frozenset(item for item in settings.items() if item[0] not in WHERE_ROWS_LIE)


@cache
def _defaults(*choices: str) -> Flat:
    # A backdoor and its control belong under one heading, though only one of them has its trigger by default.
    return flat_settings(compose([*choices, "target.trigger=null", *searching(str(Path(__file__).with_name("conf")))]))


def _bold(experiment: str, attack: str) -> Flat:
    settings = _defaults(f"experiment={experiment}", f"attack={attack}", "+form=bold")
    return {key: value for key, value in settings.items() if key.startswith("attack.")}


def _is_bold(condition: Condition) -> bool:
    return condition.settings.get("attack.feedback") == "false"


def label(condition: Condition) -> Label:
    """The chosen options, and each setting that is not today's default. So a changed default shows in the table."""
    names = condition.trials[0].run.config["names"]
    inner = [group for group in names if group == "defense@defense.inner"]
    # Apart, since there are far fewer attacks and rules than pairs of them.
    of_run, of_rule = (
        _defaults(*(f"{group}={names[group]}" for group in ("experiment", *groups)))
        for groups in (("privacy", "partition", "attack"), ("defense", *inner))
    )
    parts = {"context": [f"partition={names['partition']}"], "attack": [names["attack"]], "defense": [names["defense"]]}
    parts["defense"] += [f"inner={names[group]}" for group in inner if names[group] != "fedavg"]
    parts["context"] += [f"privacy={names['privacy']}"] * (names["privacy"] != "none")
    # A set uses the bold form throughout or not at all, so the legend names it, and no label.
    bold = _bold(names["experiment"], names["attack"]) if _is_bold(condition) else {}
    for key, value in condition.settings.items():
        defaults = of_rule if side(key) == "defense" else of_run
        if value not in (defaults.get(key), bold.get(key)) and key not in WHERE_ROWS_LIE:
            if key in ("target.source", "target.keywords") and json.loads(value) in (None, []):
                continue  # As a trigger has them.
            part = "context" if key == "target.trigger" else side(key)
            parts[part].append(f"{key.removeprefix(f'{part}.')}={full_text(value)}")
    return Label(*(", ".join(texts) for texts in parts.values()))


def labelled(study: Study) -> dict[Label, Condition]:
    return {label(condition): condition for condition in study.conditions}


def conditions(runs: Path) -> dict[Label, Condition]:
    return labelled(build_study(find_runs([runs])))


def tables(found: dict[Label, Condition]) -> str:
    """Markdown: a table for each partition and target, with the clean controls first."""
    sections: dict[str, list[list[Cell]]] = {}
    for (context, *roles), condition in found.items():
        cells = (cell_parts(condition, metric)[0] for metric in COLUMNS)
        sections.setdefault(context, []).append([*roles, len(condition.finished), *cells])
    header = ["Attack", "Defense", "Seeds", *(METRICS[metric].title for metric in COLUMNS)]
    order = sorted(sections, key=lambda context: ("target." in context, "=iid" not in context, context))
    bold = any(map(_is_bold, found.values()))
    return (
        LEGEND
        + "GRMP and its payload run in their bold form.\n" * bold
        + "".join(f"\n## `{context}`\n\n{Table(header, sections[context], labels=2).markdown()}" for context in order)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, help="a sweep's folder")
    parser.add_argument("out", type=Path)
    options = parser.parse_args()
    runs = options.out / "runs"
    earlier = {_cell(run): run.folder for run in find_runs([runs]).values()} if runs.exists() else {}
    for run in find_runs([options.runs]).values():
        if run.summary["status"] == "finished":
            if folder := earlier.pop(_cell(run), None):
                shutil.rmtree(folder)
            publish(run, runs)
    (options.out / "table.md").write_text(tables(conditions(runs)), encoding="utf-8")


if __name__ == "__main__":
    main()
