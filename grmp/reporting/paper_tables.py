"""The table of a paper: chosen attacks against chosen defenses, under their display names, with the best in bold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Literal

from grmp.core.settings import Checked
from grmp.errors import InputError, check_choice
from grmp.reporting.conditions import Condition, Study
from grmp.reporting.dimensions import Label
from grmp.reporting.intervals import mean_interval
from grmp.reporting.metric_names import METRICS
from grmp.reporting.style import GENERATED_NOTE
from grmp.reporting.tables import Bold, Table

Spread = Literal["interval", "std", "none"]
_SPREADS = {"interval": " ± half the 95% t interval", "std": " ± the sample standard deviation", "none": ""}
_HIGH_IS_GOOD = ("accuracy", "attacker_recall", "detection_auc")  # For the defender, by the end of a metric's name.


@dataclass(frozen=True)
class Selection(Checked):
    """A name such as `median` stands for all its variants, and a whole label for one. None given: all."""

    attacks: Sequence[str] = ()
    defenses: Sequence[str] = ()
    names: Mapping[str, str] = field(default_factory=dict)
    spread: Spread = "interval"

    def rows(self, study: Study) -> list[tuple[str, str]]:
        """Each context and attack."""
        labels = [each.label for each in study.conditions]
        contexts = dict.fromkeys(label.context for label in labels)
        known = {label[:2] for label in labels}
        attacks = _chosen("attack", self.attacks, [label.attack for label in labels])
        return [(context, attack) for context in contexts for attack in attacks if (context, attack) in known]

    def columns(self, study: Study) -> list[str]:
        return _chosen("defense", self.defenses, [each.label.defense for each in study.conditions])

    def shown(self, label: str) -> str:
        first, comma, rest = label.partition(", ")
        return self.names.get(label, self.names.get(first, first) + comma + rest)

    def check(self, study: Study) -> None:
        labels = {part for each in study.conditions for part in each.label}
        for name in self.names:
            check_choice(
                "What gets a display name", name, sorted({*labels, *(each.split(", ")[0] for each in labels)} - {""})
            )


def _chosen(role: str, wanted: Sequence[str], labels: Sequence[str]) -> list[str]:
    present, found = list(dict.fromkeys(labels)), []
    for name in [wanted] if isinstance(wanted, str) else wanted:
        if not (matches := [name] if name in present else [each for each in present if each.startswith(f"{name}, ")]):
            raise InputError(f"No run has the {role} {name!r}. They have: {'; '.join(present)}.")
        found += matches
    return list(dict.fromkeys(found)) or present


def paper_table(study: Study, metric: str, selection: Selection, baseline: str | None = None) -> Table:
    check_choice("The metric", metric, METRICS)
    selection.check(study)
    conditions, columns = {each.label: each for each in study.conditions}, selection.columns(study)
    replaced = _baseline(study, baseline) if baseline else {}
    sign = -1 if metric.endswith(_HIGH_IS_GOOD) or "rounds_to" in metric else 1
    with_context, rows, counts = any(label.context for label in conditions), [], set()
    for context, attack in selection.rows(study):
        labels = [Label(context, attack, defense) for defense in columns]
        samples = [_by_seed(conditions.get(label), metric) for label in labels]
        if replaced:
            bases = (_by_seed(conditions.get(label._replace(**replaced)), metric) for label in labels)
            samples = [
                {seed: own[seed] - base[seed] for seed in own.keys() & base}
                for own, base in zip(samples, bases, strict=True)
            ]
        counts |= {len(each) for each in samples if each}
        # A rule that applies nothing has a low ASR too.
        ranks = [
            sign * float(METRICS[metric].number(fmean(each.values())))
            if each and not _idle(conditions[label])
            else None
            for label, each in zip(labels, samples, strict=True)
        ]
        best = min((each for each in ranks if each is not None), default=None) if len(columns) > 1 else None
        cells = [
            _cell(conditions.get(label), list(each.values()), metric, selection.spread, paired=bool(replaced))
            for label, each in zip(labels, samples, strict=True)
        ]
        cells = [
            Bold(cell) if best is not None and rank == best else cell for cell, rank in zip(cells, ranks, strict=True)
        ]
        rows.append([*[selection.shown(context)] * with_context, selection.shown(attack), *cells])
    seeds = " to ".join(map(str, sorted({min(counts, default=0), max(counts, default=0)})))
    caption = (
        f"{METRICS[metric].heading}"
        + f", less that of {selection.shown(str(baseline))} on the same seed. *: the 95% interval excludes 0"
        * bool(replaced)
        + f". Mean{_SPREADS[selection.spread]} over {seeds} seed(s). Bold: the best defense. †: outside its guarantee. "
        + "‡: nothing was applied in some rounds."
        + f" {GENERATED_NOTE}." * study.generated
    )
    return Table(
        [*["Settings"] * with_context, "Attack", *map(selection.shown, columns)], rows, caption, 1 + with_context
    )


def _baseline(study: Study, name: str) -> dict[str, str]:
    """The part of a label that it replaces."""
    for role in ("defense", "attack"):
        if name in (getattr(each.label, role) for each in study.conditions):
            return {role: name}
    known = dict.fromkeys(part for role in (2, 1) for each in study.conditions for part in [each.label[role]])
    raise InputError(f"The baseline must be one of the runs' defenses or attacks ({'; '.join(known)}), not {name!r}.")


def _by_seed(condition: Condition | None, metric: str) -> dict[int, float]:
    trials = condition.finished if condition else []
    return {trial.seed: value for trial in trials if (value := trial.metrics.get(metric)) is not None}


def _idle(condition: Condition) -> bool:
    return bool(condition.stalled or condition.collapsed)


def _cell(condition: Condition | None, values: list[float], metric: str, spread: Spread, *, paired: bool) -> str:
    if condition is None or not values:
        return "missing" if condition is None else condition.shortfall or "n/a"
    number, (mean, low, high) = METRICS[metric].number, mean_interval(values)
    text = number(mean).replace("-", "\N{MINUS SIGN}")
    if len(values) > 1 and spread != "none":
        text += f" ± {number(stdev(values) if spread == 'std' else high - mean)}"
    shortfall = f" ({condition.shortfall})" * bool(condition.shortfall)
    return text + "*" * (paired and (low > 0 or high < 0)) + condition.marks + shortfall
