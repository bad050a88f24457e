"""A defense's work on a round, done once for all the runs that agree up to that round."""

from grmp.core.defense import Aggregation, Defense, RoundUpdates, ServerView
from grmp.federation.aggregation import aggregate_round
from grmp.records.rounds import recordable
from grmp.runs.remembering import hash_of
from grmp.training.caching import CachingTrainer


class SharedAggregation:
    """In place of `aggregate_round`, for a shipped rule. A user's own may do more than it returns and remembers."""

    def __init__(self, trainer: CachingTrainer, defense: Defense, definition: str, server: ServerView) -> None:
        self._trainer, self._defense, self._definition, self._server = trainer, defense, definition, server

    def __call__(self, defense: Defense, updates: RoundUpdates) -> Aggregation:
        if defense is not self._defense:
            return aggregate_round(defense, updates)
        seen = updates.ids, updates.deltas, updates.sizes, updates.round, updates.seed, updates.broadcast
        key = self._trainer.key(
            self._server.rows, self._definition, self._server.rate, hash_of((seen, defense.state_dict()))
        )
        if kept := self._trainer.cache.get(key):
            defense.load_state_dict(kept["state"])
            return Aggregation(**kept["result"])
        result = aggregate_round(defense, updates)
        fields = vars(result) | {"diagnostics": recordable(result.diagnostics, "The defense's diagnostics")}
        self._trainer.cache.put(key, {"result": fields, "state": defense.state_dict()})
        return result
