"""Mirrors runs to Weights & Biases. No other module of the package knows W&B."""

import logging
import re
import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

import wandb

from grmp.core.files import replacing
from grmp.errors import InputError, check_choice
from grmp.records import CONFIG, FIGURES, ROUNDS, SUMMARY, RoundRecord, Run, flatten
from grmp.records.metrics import detection
from grmp.reporting.charts import mean_cosines

RUN_ID = Path("wandb", "run-id")  # In the run's folder, so that a resumed cell finds its W&B run.
SENT = Path("wandb", "rounds-sent")  # 0 until a session has sent the whole run.
LONGEST_TAG = 64
FINISH_SECONDS = 300  # Without a limit, an unreachable server would hold up a sweep for ever.


def round_values(record: RoundRecord) -> dict[str, Any]:
    """One round under the names that the dashboard uses. What the rule or the attack lacks is left out."""
    values: dict[str, Any] = {
        "round": record.round,
        "test/accuracy": record.accuracy,
        "test/non_target_accuracy": record.non_target_accuracy,
        "test/asr": record.asr,
        "test/asr_low": record.asr_interval[0],
        "test/asr_high": record.asr_interval[1],
        "attack/strength": record.strength,
        "scores/threshold": record.threshold,
        "time/round": record.seconds,
    }
    cosines = mean_cosines(record)
    for role, malicious in (("honest", False), ("attackers", True)):
        own = [index for index, client in enumerate(record.clients) if client.malicious == malicious]
        for name, column in (
            ("scores", [client.score for client in record.clients]),
            ("norms", [client.norm for client in record.clients]),
            ("cosines", cosines),
        ):
            known = [value for index in own if (value := column[index]) is not None]
            values[f"{name}/{role}"] = fmean(known) if known else None
    for client in record.clients:
        for name in ("score", "accepted", "weight", "norm"):
            values[f"client_{name}/{client.id}"] = getattr(client, name)
    sections = {
        "validation": record.validation,
        "detection": detection([record]),
        "attack": record.attack,
        "defense": record.defense,
        "time": record.timings,
        "task": record.scores,
    }
    for section, content in sections.items():
        # W&B reads a dot in a name as nesting.
        values |= {f"{section}/{key.replace('.', '/')}": value for key, value in flatten(content).items()}
    return {
        name: int(value) if isinstance(value, bool) else value
        for name, value in values.items()
        if isinstance(value, int | float)
    }


class Mirror:
    """One W&B run. After W&B's first failure it sends nothing more, so a later upload finds no gap."""

    def __init__(self, last_round: int) -> None:
        self.last_round = last_round
        self.remote: wandb.Run | None = None
        self.intact, self.rounds_sent = True, 0

    @contextmanager
    def guard(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if self.intact:
                logging.getLogger(__name__).warning(
                    "W&B failed (%s: %s). The run's folder keeps every record, for scripts/upload.py.",
                    type(error).__name__,
                    error,
                )
            self.intact = False

    def round(self, record: RoundRecord) -> None:
        """Log one round, unless the W&B run has it from an earlier session."""
        with self.guard():
            if self.remote and self.intact and record.round >= self.remote.step:
                # The last step stays open for the figures.
                self.remote.log(round_values(record), step=record.round, commit=record.round < self.last_round)

    def finish(self, run: Run) -> None:
        """Log the metrics, the confusion matrix, the figures, and the records as an artifact."""
        with self.guard():
            if self.remote and self.intact:
                self.remote.log(_pictures(run), step=max(self.remote.step, run.records[-1].round))
                self.remote.summary.update(_totals(run))
                artifact = wandb.Artifact(f"records-{self.remote.id}", type="records")
                for name in (CONFIG, ROUNDS, SUMMARY):
                    artifact.add_file(str(run.folder / name))
                self.remote.log_artifact(artifact)
                self.rounds_sent = len(run.records)

    def close(self, *, completed: bool) -> None:
        with self.guard():
            if self.remote:
                self.remote.finish(exit_code=0 if completed and self.intact else 1)


def _totals(run: Run) -> dict[str, Any]:
    summary = run.summary
    totals = summary["metrics"] | {
        "spare_asr": (summary["spare"] or {}).get("asr"),
        "outside_guarantee": summary["guarantee"],
        "generated_data": summary["data"]["generated"],
        "data_fingerprint": summary["data"]["fingerprint"],
    }
    return {name: value for name, value in totals.items() if value is not None}


def _pictures(run: Run) -> dict[str, Any]:
    classes = run.summary["data"]["classes"]
    columns = ["Actual", "Predicted", "nPredictions"]
    last = run.records[-1]
    cells = {} if last.sparse else dict.fromkeys(product(range(len(classes)), repeat=2), 0)
    cells |= {(actual, predicted): count for actual, predicted, count in last.confusion_cells()}
    counts: list[Iterable[Any]] = [[classes[cell[0]], classes[cell[1]], count] for cell, count in cells.items()]
    confusion = wandb.plot_table(
        "wandb/confusion_matrix/v1",
        wandb.Table(columns=list(columns), data=counts),
        fields={column: column for column in columns},
        string_fields={"title": "Final model on the test rows"},
    )
    figures = sorted((run.folder / FIGURES).glob("*.png"))
    return ({"confusion": confusion} if last.confusion else {}) | {
        f"figures/{path.stem}": wandb.Image(str(path)) for path in figures
    }


@dataclass(frozen=True)
class WandbLogger:
    """conf/logger/wandb.yaml describes the settings. Building one online checks that there is a key."""

    project: str = "grmp"
    entity: str | None = None
    mode: str = "online"
    group: str | None = None
    tags: Sequence[str] = ()

    def __post_init__(self) -> None:
        check_choice("logger.mode", self.mode, ("online", "offline"))
        if not isinstance(self.tags, list | tuple):
            raise InputError(f"logger.tags must be a list, such as [baseline,long]; not {self.tags!r}.")
        try:
            self._settings()
            needs_key = self.mode == "online" and wandb.setup().settings.mode not in ("offline", "disabled")
            ready = not needs_key or wandb.run is not None or wandb.login(verify=False, prompt=False)
        except (wandb.Error, ValueError) as error:
            raise InputError(f"W&B refuses its settings: {error}") from error
        if not ready:
            raise InputError(
                "W&B has no key. Run `wandb login` or set WANDB_API_KEY; "
                "or add logger.mode=offline, which needs no account."
            )

    def _settings(self) -> wandb.Settings:
        # W&B gets the records and nothing else: a console, a command line or a git remote can hold a token.
        return wandb.Settings(
            project=str(self.project),
            console="off",
            disable_git=True,
            save_code=False,
            x_disable_meta=True,
            x_disable_machine_info=True,
            x_disable_stats=True,
            x_save_requirements=False,
            quiet=True,
            finish_timeout=FINISH_SECONDS,
        )

    @contextmanager
    def session(
        self, folder: Path, settings: dict[str, Any], earlier_records: Sequence[RoundRecord], group: str | None
    ) -> Iterator[Mirror]:
        """The W&B run of `folder`, caught up with `earlier_records`. An exception marks it failed."""
        mirror = Mirror(settings["federation"]["rounds"])
        names = settings["names"]
        tags = [f"attack:{names['attack']}", f"defense:{names['defense']}", *self.tags]
        with mirror.guard():
            start = partial(
                wandb.init,
                entity=self.entity and str(self.entity),
                dir=folder.resolve(),  # W&B's service process may have started in another folder.
                resume="allow",
                reinit="create_new",
                name=folder.resolve().name,
                group=str(self.group) if self.group else group,
                tags=[str(tag)[:LONGEST_TAG] for tag in tags if tag != ""],
                config=settings,
                mode="offline" if self.mode == "offline" else None,
                settings=self._settings(),
            )
            _note(folder / SENT, 0)
            mirror.remote = _start_or_renew(start, folder / RUN_ID)
            _note(folder / RUN_ID, mirror.remote.id)  # Not the id that was asked for: a sweep's agent sets its own.
        completed = False
        try:
            for record in earlier_records:
                mirror.round(record)
            yield mirror
            completed = True
        finally:
            mirror.close(completed=completed)
        with mirror.guard():
            if mirror.intact:
                _note(folder / SENT, mirror.rounds_sent)

    def has_run(self, run: Run) -> bool:
        """Whether W&B was sent all of it."""
        sent = run.folder / SENT
        return (run.folder / RUN_ID).exists() and (
            not sent.exists() or sent.read_text("utf-8") == str(len(run.records))
        )

    def upload(self, run: Run, group: str | None = None) -> bool:
        """Mirror a finished run from its folder. False if W&B failed."""
        with self.session(run.folder, run.config, run.records, group) as mirror:
            mirror.finish(run)
        return mirror.intact


def _start_or_renew(start: Callable[..., wandb.Run], id_file: Path) -> wandb.Run:
    """W&B never takes a deleted run's id again. It says so, or retries until it times out."""
    if id_file.exists():
        try:
            return start(id=id_file.read_text("utf-8").strip())
        except Exception as error:
            if not re.search("deleted|timed out|\\b(409|410)\\b", str(error)):
                raise
    return start(id=secrets.token_hex(8))


def _note(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write(str(value).encode())
