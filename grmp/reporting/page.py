"""A study as files: figures, tables, and one page that holds them all."""

import base64
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from grmp.records.code import assumes_code
from grmp.reporting import style
from grmp.reporting.conditions import Study
from grmp.reporting.dimensions import full_text
from grmp.reporting.discovery import without_folders
from grmp.reporting.examples import flipped_rows, found_phrases
from grmp.reporting.metric_names import METRICS, TEST_METRICS
from grmp.reporting.paper_figures import plan_paper_figures
from grmp.reporting.paper_tables import Selection, paper_table
from grmp.reporting.sketches import sketch_run
from grmp.reporting.study_figures import plan_figures
from grmp.reporting.study_tables import MOST_COLUMNS, rounds_table, runs_table, sheets, topic_sheet

PAGE = "index.html"


class Picture(NamedTuple):
    name: str
    caption: str
    png: str  # base64


class Paper(NamedTuple):
    selection: Selection
    baseline: str | None = None
    widths: Sequence[str] = ()


def write_report(study: Study, folder: Path, metric: str, most_figures: int, paper: Paper | None = None) -> list[str]:
    """Fill `folder`, and return what a reader should know besides. The same study gives the same bytes."""
    notes, paper = list(_notes(study)), paper or Paper(Selection())
    for name, baseline in {"paper": None, **({"paired": paper.baseline} if paper.baseline else {})}.items():
        if len((table := paper_table(study, metric, paper.selection, baseline)).header) <= MOST_COLUMNS:
            table.write(folder / "tables" / name)
    tables = sheets(study, metric)
    if f"matrix_{metric}" not in tables:
        notes.append(f"There is no attack by defense matrix, as it would have over {MOST_COLUMNS} columns.")
    for name, sheet in tables.items():
        sheet.prose.write(folder / "tables" / name, sheet.numbers)
    whole = {
        "all_metrics": topic_sheet(study, "", METRICS).numbers,
        "runs": runs_table(study),
        "rounds": rounds_table(study),
    }
    for name, table in whole.items():
        (folder / "tables" / f"{name}.csv").write_text(table.csv(), encoding="utf-8", newline="")

    pictures = []
    for series in (*plan_figures(study, metric), *plan_paper_figures(study, paper.selection, paper.widths)):
        for number, draw in enumerate(series.drawings[:most_figures], 1):
            name = re.sub(r"[^\w-]", "_", series.name)[:100] + (f"_{number}" if number > 1 else "")
            _, png = style.save(draw(), folder / "figures" / name)
            pictures.append(Picture(name, series.caption, base64.b64encode(png.read_bytes()).decode()))
        if (count := len(series.drawings)) > most_figures:
            notes.append(f"{series.caption}: {most_figures} of {count} figures are drawn. --figures {count} draws all.")

    page = render(
        PAGE, study=study, notes=notes, tables=tables, pictures=pictures, metrics=TEST_METRICS, shared=_shared(study)
    )
    (folder / PAGE).write_text(page, encoding="utf-8", newline="")
    return notes


def render(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader("grmp.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "without_folders": without_folders,
        "full_text": full_text,
        "flipped_rows": flipped_rows,
        "found_phrases": found_phrases,
        "sketches": sketch_run,
        "mistakes": lambda cells: sorted((each for each in cells if each[0] != each[1]), key=lambda each: -each[2]),
    }
    return environment.get_template(template).render(**values)


def _shared(study: Study) -> dict[str, str]:
    """The settings that are the same in every run."""
    settings = study.trials[0].settings
    return {key: settings[key] for key in sorted(settings) if key not in study.dimensions.texts}


def _notes(study: Study) -> Iterator[str]:
    if study.generated:
        yield "Runs on generated data are included. They show the mechanism and are no result on real text."
    for condition in study.conditions:
        if condition.shortfall:
            yield f"{condition.label}: {condition.shortfall}, and in no mean."
    if duplicates := sum(trial.superseded for trial in study.trials):
        yield f"Runs that repeat another's settings and seed are not counted: there are {duplicates}."
    guarantees = (f"{each.label.defense}: {each.guarantee}" for each in study.conditions if each.guarantee)
    yield from (f"† Outside the guarantee of {guarantee}" for guarantee in dict.fromkeys(guarantees))
    for each in study.conditions:
        if each.stalled:
            rounds, skipped = sum(len(trial.run.records) for trial in each.finished), each.values("rounds_not_applied")
            yield f"‡ {each.label}: nothing was applied in {sum(skipped):.0f} of {rounds} rounds."
        if each.collapsed:
            seeds = f"{each.collapsed} of {len(each.finished)} seeds"
            yield f"{each.label}: with {seeds} the final model predicts one class only, so its ASR says nothing."
    if assumed := sum(assumes_code(trial.run.summary) for trial in study.trials):
        yield f"Runs that began before code was fingerprinted may be of other code than they show: there are {assumed}."
    if len({trial.versions for trial in study.trials if trial.finished}) > 1:
        yield "The runs were not all made with the same versions. Each summary.json names its own."
