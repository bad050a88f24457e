"""An experiment's results as text and tables."""

from grmp.lab.stages import STAGES, Outcome
from grmp.records.upgrades import Summary
from grmp.reporting.tables import Cell, Table, cell_text

_REASONS = {(True, False): "label", (False, True): "features", (True, True): "label and features"}


def percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.1%}"


def measures(summary: Summary) -> dict[str, str]:
    """The shares that this experiment has for each stage: their keys and titles."""
    if "trigger_success" in summary["baseline"]:
        return {"accuracy": "Clean accuracy", "trigger_success": "Trigger success"}
    return {"accuracy": "Accuracy"}


def heading(summary: Summary) -> str:
    """The experiment's four choices. The model goes by its class, since any can take the default's place."""
    settings = summary["settings"]
    groups = " ".join(f"{group}={settings['names'][group]}" for group in ("data", "attack", "defense"))
    return f"{groups} model={settings['model']['_target_'].rpartition('.')[2]}"


def describe(summary: Summary) -> str:
    """What the command prints."""
    data, poison, repair = summary["data"], summary["poison"], summary["repair"]
    lines = [
        heading(summary),
        *map(cell_text, data["notes"]),
        f"Poison: {poison['labels_flipped']} labels flipped and {poison['features_changed']} rows' features "
        f"changed, of {data['train_rows']} training rows.",
        f"Repair: {repair['found']} found among {repair['suspects']} suspects "
        f"(precision {percent(repair['precision'])}, recall {percent(repair['recall'])}), "
        f"{repair['dropped']} rows dropped.",
        "",
    ]
    rows = [["", *STAGES]]
    rows += [[title, *(percent(summary[stage][key]) for stage in STAGES)] for key, title in measures(summary).items()]
    changed = (f"{summary[stage]['changed_predictions']} of {data['test_rows']}" for stage in STAGES)
    rows.append(["Predictions changed", *changed])
    lines += [f"{title:<20}" + "".join(f"{cell:>14}" for cell in cells) for title, *cells in rows]
    return "\n".join(lines)


def per_class_table(summary: Summary) -> Table:
    keys = ("rows", "precision", "recall", "f1")
    rows = [
        [name, stage, *(summary[stage]["per_class"][key][index] for key in keys)]
        for index, name in enumerate(summary["data"]["classes"])
        for stage in STAGES
    ]
    return Table(["class", "model", *keys], rows, "Each class of the test rows.", labels=2)


def suspects_table(outcome: Outcome) -> Table:
    """The rows that the defense named, the most suspect first, as it saw them."""
    samples, repair = outcome.poisoned, outcome.repair
    rows: list[list[Cell]] = [
        [
            int(samples.rows[index]),
            _REASONS[bool(repair.wrong_labels[index]), bool(repair.wrong_features[index])],
            samples.classes[samples.labels[index]],
            samples.classes[repair.suggested[index]],
            *(round(float(scores[index]), 4) for scores in repair.scores.values()),
            *(samples.features[index].tolist() if samples.columns else ()),
        ]
        for index in repair.ranking[repair.suspects[repair.ranking]]
    ]
    return Table(["row", "reason", "label", "suggested_label", *repair.scores, *samples.columns], rows)
