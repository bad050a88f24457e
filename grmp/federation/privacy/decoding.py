"""FedGT's decoder (Xhemrishi et al. 2025): from tests of overlapping groups to each client's chance of guilt."""

import numpy as np
from numpy.typing import NDArray

from grmp.core.examples import Mask

MOST_GROUPS = 16


def chances_of_guilt(design: Mask, positive: Mask, prevalence: float, error: float) -> NDArray[np.float64]:
    """[clients], given who is in which group [groups, clients] and which groups test `positive`.

    Each client attacks with the chance `prevalence`, and each test is wrong with the chance `error`. The BCJR
    algorithm goes through the clients and back; its state is the set of groups that hold an attacker so far.
    """
    bits, states = 1 << np.arange(len(design)), np.arange(1 << len(design))
    spoilt = bits @ design
    forward = [(states == 0).astype(float)]
    for own in spoilt:
        forward.append(
            (1 - prevalence) * forward[-1] + prevalence * np.bincount(states | own, forward[-1], len(states))
        )
    backward = (error / (1 - error)) ** np.bitwise_count(states ^ (bits @ positive)).astype(float)
    chances = np.empty(len(spoilt))
    for client in reversed(range(len(spoilt))):
        guilty, innocent = prevalence * backward[states | spoilt[client]], (1 - prevalence) * backward
        backward = guilty + innocent
        chances[client] = forward[client] @ guilty / (forward[client] @ backward)
    return chances
