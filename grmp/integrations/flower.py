"""Any defense as a Flower strategy. It needs the extra `flower`: docs/flower.md."""

import math
import os
from collections import Counter
from collections.abc import Iterable
from statistics import median_low
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from numpy.typing import NDArray

from grmp.core.defense import Aggregation
from grmp.errors import InputError, check_number
from grmp.integrations.rules import AnyDefense, aggregate, as_defense

# Flower reads these when it is imported, and would otherwise report to its makers.
os.environ.setdefault("FLWR_TELEMETRY_ENABLED", "0")
os.environ.setdefault("FLWR_DISABLE_UPDATE_CHECK", "1")
try:
    from flwr.app import Array, ArrayRecord, ConfigRecord, Message, MetricRecord
    from flwr.serverapp import Grid
    from flwr.serverapp.strategy import FedAvg
except ImportError as error:
    raise ImportError("DefendedStrategy needs Flower. In grmp's checkout, run: pip install '.[flower]'") from error

Arrays = dict[str, NDArray[Any]]


class _Reply(NamedTuple):
    node: int
    rows: float
    metrics: dict[str, float]
    update: Arrays


class DefendedStrategy(FedAvg):
    """FedAvg's sampling, with `defense` in place of its mean. Its other `options` are FedAvg's.

    A node's row count is believed up to `most_weight` times the round's median. `last` is the latest round's
    `Aggregation`, whose entries belong to `last_nodes`.
    """

    def __init__(self, defense: AnyDefense, *, most_weight: float = 3.0, seed: int = 0, **options: Any) -> None:
        super().__init__(**options)
        check_number("most_weight", most_weight, 1)
        self.defense, self.most_weight, self.seed = as_defense(defense), most_weight, seed
        if self.defense.runs_the_model:
            raise InputError(
                f"{type(self.defense).__name__} runs the model on the server's rows, and a strategy has neither. "
                "Choose a rule on updates alone."
            )
        self.last: Aggregation | None = None
        self.last_nodes: list[int] = []
        self._broadcast: Arrays = {}

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        self._broadcast = {name: each.numpy() for name, each in arrays.items()}
        return super().configure_train(server_round, arrays, config, grid)

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord | None, MetricRecord | None]:
        if not self._broadcast:
            raise InputError("Call configure_train first: an update is a reply less the model that was sent.")
        usable, dropped = self._read(replies, training=True)
        self.last, self.last_nodes = None, [each.node for each in usable]
        try:
            self.defense.check(len(usable))
        except InputError:  # Too few are left for this rule.
            usable = []
        if not usable:
            return None, MetricRecord({"dropped": dropped, "rejected": 0, "applied": 0})
        updates, rows = [each.update for each in usable], [each.rows for each in usable]
        self.last = aggregate(
            self.defense, updates, sizes=rows, ids=self.last_nodes, broadcast=self._broadcast, seed=self.seed
        )
        verdicts = [True] * len(usable) if self.last.accepted is None else self.last.accepted.tolist()
        accepted = [each for each, verdict in zip(usable, verdicts, strict=True) if verdict]
        moved = self._moved(cast(dict[str, torch.Tensor], self.last.delta)) if accepted else None
        counts = {"dropped": dropped, "rejected": len(usable) - len(accepted), "applied": int(moved is not None)}
        return moved, MetricRecord({**_mean_metrics(accepted), **counts})

    def aggregate_evaluate(self, server_round: int, replies: Iterable[Message]) -> MetricRecord | None:
        usable, dropped = self._read(replies, training=False)
        return MetricRecord({**_mean_metrics(usable), "dropped": dropped}) if usable or dropped else None

    def _moved(self, delta: dict[str, torch.Tensor]) -> ArrayRecord | None:
        """None if a value would overflow its type."""
        with np.errstate(all="ignore"):
            moved = {
                name: np.asarray(
                    old + (delta[name].numpy() if old.dtype.kind == "f" else delta[name].round().long().numpy())
                ).astype(old.dtype)
                for name, old in self._broadcast.items()
            }
        finite = all(np.isfinite(each).all() for each in moved.values())
        return ArrayRecord({name: Array(each) for name, each in moved.items()}) if finite else None

    def _read(self, replies: Iterable[Message], *, training: bool) -> tuple[list[_Reply], int]:
        """The sound ones in the order of their nodes, and how many others there were."""
        listed, sound = list(replies), []
        for message in listed:
            try:
                sound.append(self._parse(message, training))
            except Exception:  # A reply can hold anything.
                continue
        sent = Counter(each.node for each in sound)
        sound = sorted((each for each in sound if sent[each.node] == 1), key=lambda each: each.node)
        # The lower median, which no minority of the nodes can raise.
        most = self.most_weight * median_low([each.rows for each in sound] or [0])
        return [each._replace(rows=min(each.rows, most)) for each in sound], len(listed) - len(sound)

    def _parse(self, message: Message, training: bool) -> _Reply:
        (record,) = message.content.metric_records.values()
        metrics = {
            key: float(each) for key, each in record.items() if not isinstance(each, list) and math.isfinite(each)
        }
        if message.has_error() or not (rows := metrics.pop(self.weighted_by_key)) > 0:
            raise ValueError
        update = {}
        if training:
            (arrays,) = message.content.array_records.values()
            if arrays.keys() != self._broadcast.keys():
                raise ValueError
            update = {name: _difference(arrays[name].numpy(), old) for name, old in self._broadcast.items()}
        return _Reply(message.metadata.src_node_id, min(rows, 1e15), metrics, update)


def _difference(new: NDArray[Any], old: NDArray[Any]) -> NDArray[Any]:
    kind = np.promote_types(old.dtype, np.float32) if old.dtype.kind == "f" else np.int64
    with np.errstate(all="ignore"):
        difference = np.asarray(new.astype(kind) - old.astype(kind))
    if (
        new.shape != old.shape
        or new.dtype.kind not in "buif"
        or not np.isfinite(new).all() & np.isfinite(difference).all()
    ):
        raise ValueError
    return difference


def _mean_metrics(replies: list[_Reply]) -> dict[str, float]:
    """By row count, of those that most of the replies give."""
    common = [
        key
        for key, count in Counter(key for each in replies for key in each.metrics).items()
        if 2 * count > len(replies)
    ]
    given = {key: [(each.metrics[key], each.rows) for each in replies if key in each.metrics] for key in common}
    return {
        key: float(np.average([value for value, _ in pairs], weights=[rows for _, rows in pairs]))
        for key, pairs in given.items()
    }
