"""Bucketing, before any rule."""

import math
from dataclasses import dataclass, replace

import torch

from grmp.core.defense import Aggregation, RoundUpdates
from grmp.core.randomness import derive_seed
from grmp.core.settings import Count
from grmp.defenses.wrapper import Wrapper
from grmp.errors import InputError


@dataclass
class Bucketing(Wrapper):
    """Shuffles the updates, and gives the inner rule the mean of each `bucket_size` of them.

    A client gets its bucket's score and verdict. The shuffle is new in each round, unless the inner rule
    keeps a history of each sender, which needs buckets that last.
    Source: Karimireddy et al. 2022. The inner rule's conditions apply to the number of buckets.
    """

    bucket_size: Count

    def check(self, clients: int) -> str | None:
        buckets = math.ceil(clients / self.bucket_size)
        try:
            condition = self.inner.check(buckets)
        except InputError as error:
            raise InputError(f"Bucketing turns {clients} updates into {buckets}. {error}") from error
        return condition and f"{condition} for the buckets"

    def vectors_held(self, updates: int, clients: int, rounds: int) -> int:
        buckets = math.ceil(updates / self.bucket_size)
        # Other participants make other buckets, each with a history of its own.
        senders = (
            buckets
            if updates == clients
            else min(buckets * rounds, math.comb(clients + 1, min(self.bucket_size, clients)))
        )
        return super().vectors_held(buckets, senders, rounds)

    def __call__(self, updates: RoundUpdates) -> Aggregation:
        shuffle = 0 if self.remembers_clients else updates.round
        order = sorted(updates.ids, key=lambda client: derive_seed(updates.seed, "bucketing", shuffle, client))
        buckets = [sorted(order[i : i + self.bucket_size]) for i in range(0, len(order), self.bucket_size)]
        members = torch.tensor([[client in bucket for client in updates.ids] for bucket in buckets]).double()
        # A bucket's id stands for its members, so that no history passes to other clients.
        ids = tuple(derive_seed(0, "bucket", *bucket) for bucket in buckets)
        result = self.mix(updates, members / members.sum(1, keepdim=True), ids, members @ updates.sizes)
        return replace(
            result,
            scores=None if result.scores is None else result.scores[members.argmax(0)],
            diagnostics=result.diagnostics | {"buckets": buckets},
        )
