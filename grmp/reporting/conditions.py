"""Runs grouped into conditions: those that share settings, code and data but for the seed, and so may be averaged."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

from grmp.core.schedule import Schedule
from grmp.core.settings import Settings
from grmp.errors import InputError
from grmp.records import RoundRecord, Run, flatten
from grmp.records.code import code_versions
from grmp.records.metrics import Metrics, against_control, only_class, summarise
from grmp.records.settings import with_values
from grmp.reporting.dimensions import Dimensions, Flat, Label, find_dimensions, flat_settings, is_control, side
from grmp.reporting.intervals import Interval, mean_interval

Key = tuple[tuple[str, str], ...]


@dataclass(eq=False)
class Trial:
    """One run in a report."""

    name: str
    run: Run
    settings: Flat
    seed: int
    status: str
    # Only a finished run has these: part of a run would not compare with whole ones.
    metrics: Metrics = field(default_factory=dict)
    inputs: tuple[str, str] | None = None  # The fingerprints of its data and of its initial model.
    versions: str | None = None
    superseded: bool = False  # Another run stands for this seed.

    @property
    def finished(self) -> bool:
        return self.status == "finished"


@dataclass(frozen=True, eq=False)
class Condition:
    label: Label
    trials: list[Trial]  # One for each seed.

    @property
    def settings(self) -> Flat:
        return self.trials[0].settings

    @cached_property
    def finished(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.finished]

    @cached_property
    def guarantee(self) -> str | None:
        """The defense's condition that fails here, if one does."""
        return next(filter(None, (trial.run.summary.get("guarantee") for trial in self.trials)), None)

    @cached_property
    def shortfall(self) -> str:
        """The seeds that are left out, such as "1 failed, 2 unfinished"."""
        counts = Counter("failed" if t.status == "failed" else "unfinished" for t in self.trials if not t.finished)
        return ", ".join(f"{count} {status}" for status, count in sorted(counts.items()))

    @cached_property
    def stalled(self) -> bool:
        """Whether the rule applied nothing in some round, which keeps ASR low by itself."""
        return any(self.values("rounds_not_applied"))

    @cached_property
    def collapsed(self) -> int:
        """How many seeds end with a model that predicts one class only."""
        return sum(only_class(trial.run.records[-1]) is not None for trial in self.finished)

    @property
    def marks(self) -> str:
        return "†" * bool(self.guarantee) + "‡" * self.stalled

    def values(self, metric: str) -> list[float]:
        return [value for trial in self.finished if (value := trial.metrics.get(metric)) is not None]

    def estimate(self, metric: str) -> Interval | None:
        return mean_interval(values) if (values := self.values(metric)) else None


@dataclass(frozen=True)
class Study:
    """All the runs of one report."""

    dimensions: Dimensions
    conditions: list[Condition]
    trials: list[Trial]  # In the order of their conditions, superseded ones included.

    def has(self, metric: str) -> bool:
        return any(condition.values(metric) for condition in self.conditions)

    @cached_property
    def generated(self) -> bool:
        return any(trial.run.summary.get("data", {}).get("generated") for trial in self.trials)


def build_study(runs: dict[str, Run]) -> Study:
    configs = _with_code_versions(runs)
    trials = [_trial(name, run, configs[name]) for name, run in runs.items()]
    dimensions = find_dimensions(list(configs.values()))
    trials.sort(key=lambda trial: (dimensions.order(trial.settings), trial.seed, not trial.finished, trial.name))
    _check_inputs(trials)
    _check_sources(trials)
    seeds: dict[Key, dict[int, Trial]] = {}
    for trial in trials:
        first = seeds.setdefault(_key(trial.settings), {}).setdefault(trial.seed, trial)
        trial.superseded = first is not trial
        if trial.superseded and trial.finished and _results(trial) != _results(first):
            raise InputError(
                f"{first.run.folder} and {trial.run.folder} have the same settings and seed but other "
                "records, as happens with another version, device or thread count. Report only one of them."
            )
    _compare_with_controls([trial for trial in trials if trial.finished])
    groups = [list(by_seed.values()) for by_seed in seeds.values()]
    return Study(dimensions, [Condition(dimensions.label(group[0].settings), group) for group in groups], trials)


@contextmanager
def _reading(run: Run) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{run.folder} is not a whole run of grmp ({error!r}). Leave it out.") from error


def _with_code_versions(runs: dict[str, Run]) -> dict[str, Settings]:
    """Each run's settings, with its code as one more. A cell that could not start counts beside its other seeds."""
    keys, versions = {}, {}
    for name, run in runs.items():
        with _reading(run):
            keys[name] = _key(flat_settings(run.config))
            if "code" in run.summary:
                versions[name] = code_versions(run.summary)
    usual = {keys[name]: each for name, each in versions.items()}
    return {name: with_values(run.config, versions.get(name, usual.get(keys[name], {}))) for name, run in runs.items()}


def _trial(name: str, run: Run, config: Settings) -> Trial:
    with _reading(run):
        summary = run.summary
        trial = Trial(name, run, flat_settings(config), config["seed"], summary["status"])
        if trial.finished:
            if (
                len(run.records)
                < -(-(rounds := config["federation"]["rounds"]) // config["federation"].get("record_every", 1))
                or run.records[-1].round != rounds
            ):
                raise InputError(
                    f"{run.folder} says that it finished, but holds {len(run.records)} of its "
                    f"{rounds} rounds. Run it again, or leave it out."
                )
            trial.metrics = summarise(run.records, Schedule.of(config["attack"]))
            trial.metrics["spare_asr"] = (summary["spare"] or {}).get("asr")
            trial.inputs = (summary["data"]["fingerprint"], summary["model"]["fingerprint"])
            trial.versions = json.dumps(summary["environment"]["versions"], sort_keys=True)
    return trial


def _key(settings: Flat, *ignored_sides: str) -> Key:
    # The trigger is shown with the attack, but it also changes the rows on which ASR is measured.
    kept = (item for item in settings.items() if side(item[0]) not in ignored_sides or item[0] == "target.trigger")
    return tuple(sorted(kept))


def _results(trial: Trial) -> list[RoundRecord]:
    return [record.timeless() for record in trial.run.records]


def _check_inputs(trials: list[Trial]) -> None:
    """The same settings and seed must mean the same rows and model, under any attack and defense."""
    seen: dict[tuple[Key, int], Trial] = {}
    for trial in filter(lambda trial: trial.finished, trials):
        first = seen.setdefault((_key(trial.settings, "attack", "defense"), trial.seed), trial)
        if trial.inputs != first.inputs:
            raise InputError(
                f"The data or the model changed between {first.run.folder} and {trial.run.folder}: their "
                "settings and seed name the same, but their fingerprints differ. Report them separately."
            )


def _check_sources(trials: list[Trial]) -> None:
    """Each seed draws other rows, but from the same source. Runs without its hash still tell its size and classes."""
    seen: dict[tuple[Key, str], tuple[object, Trial]] = {}
    for trial in filter(lambda trial: trial.finished, trials):
        for part in ("data", "model"):
            named = tuple(sorted(item for item in trial.settings.items() if item[0].startswith(f"{part}.")))
            described = flatten(trial.run.summary[part])
            for fact in ("source", "classes", "notes.rows_read", "notes.test_rows_read"):
                if (value := described.get(fact)) is None:
                    continue
                known, first = seen.setdefault((named, fact), (value, trial))
                if known != value:
                    raise InputError(
                        f"The {part} changed between {first.run.folder} and {trial.run.folder}: their settings name "
                        "the same, but its content differs. Report them separately."
                    )


def _compare_with_controls(finished: list[Trial]) -> None:
    clean = [trial for trial in finished if is_control(trial.settings)]
    controls = {(_key(trial.settings, "attack"), trial.seed): trial.run.records for trial in clean}
    for trial in finished:
        control = [] if is_control(trial.settings) else controls.get((_key(trial.settings, "attack"), trial.seed), [])
        trial.metrics |= against_control(trial.run.records, control, Schedule.of(trial.run.config["attack"]))
