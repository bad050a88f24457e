"""Only the sums of small groups, which the rule takes for its clients."""

from dataclasses import dataclass, replace
from itertools import count
from typing import Annotated

import numpy as np
import torch
from torch import Tensor

from grmp.core.defense import Aggregation, Defense, RoundUpdates
from grmp.core.randomness import numpy_generator
from grmp.core.settings import Within
from grmp.errors import InputError
from grmp.federation.aggregation import aggregate_round
from grmp.federation.membership import Federation
from grmp.federation.privacy.decoding import MOST_GROUPS, chances_of_guilt
from grmp.federation.privacy.sealed import Privacy
from grmp.federation.privacy.secure_sum import Quantiser


@dataclass(frozen=True)
class Groups(Privacy):
    """With `overlapping` groups, the rule's verdicts on them are tests, from which FedGT names the attackers."""

    size: Annotated[int, Within(2)]
    overlapping: Annotated[int, Within(2, MOST_GROUPS)] | None
    prevalence: Annotated[float, Within(0, 0.5, above=True)]
    test_error: Annotated[float, Within(0, 0.5, above=True)]
    quantiser: Quantiser

    def design(self, clients: int) -> Tensor:
        """Who is in which group: a mask [groups, clients]."""
        places = torch.arange(clients)
        if self.overlapping is None:  # Those left over join other groups.
            return places % max(1, clients // self.size) == torch.arange(max(1, clients // self.size))[:, None]
        # No two offsets have the same difference, so no two groups share more than one client, if there is room.
        offsets = [0]
        while len(offsets) < self.size:
            gaps = {one - other for one in offsets for other in offsets}
            offsets.append(next(new for new in count(offsets[-1] + 1) if not gaps & {new - old for old in offsets}))
        return torch.stack(
            [torch.isin(places, (torch.tensor(offsets) + at) % clients) for at in range(self.overlapping)]
        )

    def check(self, defense: Defense, federation: Federation) -> str | None:
        design = self.design(clients := federation.per_round)
        if not design.any(dim=0).all():
            raise InputError(
                f"These groups leave out some of the {clients} clients. Raise privacy.overlapping or size."
            )
        if solvable(design):
            raise InputError(
                f"The sums of these {len(design)} groups can be solved for one client's update. "
                "Lower privacy.overlapping, or use more clients."
            )
        if defense.remembers_clients and clients < federation.clients:
            raise InputError("This defense keeps a history of each group, so privacy=groups needs participation 1.")
        try:
            condition = defense.check(len(design))
        except InputError as error:
            raise InputError(f"privacy=groups turns {clients} updates into {len(design)}. {error}") from error
        return condition and f"{condition} for the groups"

    def aggregate(self, defense: Defense, updates: RoundUpdates) -> Aggregation:
        shuffle = numpy_generator(updates.seed, "groups", 0 if defense.remembers_clients else updates.round)
        design = self.design(len(updates))[:, shuffle.permutation(len(updates))]
        means = torch.stack([self.quantiser.mean(updates, members, at) for at, members in enumerate(design)])
        sizes = design.double() @ updates.sizes
        result = aggregate_round(defense, replace(updates, ids=tuple(range(len(design))), deltas=means, sizes=sizes))
        groups = [torch.tensor(updates.ids)[members].tolist() for members in design]
        mixing = design * updates.sizes / sizes[:, None]
        result = replace(
            result,
            weights=None if result.weights is None else result.weights.double() @ mixing,
            diagnostics=result.diagnostics | {"groups": groups},
        )
        if self.overlapping:
            return self._decoded(result, design, updates)
        own = design.double().argmax(dim=0)
        scores, accepted = (None if each is None else each[own] for each in (result.scores, result.accepted))
        return replace(result, scores=scores, accepted=accepted)

    def _decoded(self, result: Aggregation, design: Tensor, updates: RoundUpdates) -> Aggregation:
        """One more sum, of the clients who are cleared, unless that would make an update solvable."""
        if result.accepted is None:
            return replace(result, scores=None, threshold=None)
        guilt = torch.from_numpy(
            chances_of_guilt(design.numpy(), ~result.accepted.numpy(), self.prevalence, self.test_error)
        )
        cleared, named = guilt < 0.5, torch.tensor(updates.ids)[guilt >= 0.5].tolist()
        result = replace(result, scores=guilt, threshold=0.5, low_score_is_suspect=False)
        result.diagnostics["named"] = named
        if not cleared.any() or solvable(torch.cat([design, cleared[None]])):
            return replace(result, accepted=design[torch.as_tensor(result.accepted)].any(dim=0))
        weights = updates.sizes * cleared / updates.sizes[cleared].sum()
        result.diagnostics.pop("reason", None)
        return replace(
            result, delta=self.quantiser.mean(updates, cleared, len(design)), weights=weights, accepted=cleared
        )


def solvable(design: Tensor) -> bool:
    """Whether some combination of the groups' sums is one client's update."""
    members = design.double().numpy()
    return bool((np.einsum("cg,gc->c", np.linalg.pinv(members), members) > 1 - 1e-9).any())
