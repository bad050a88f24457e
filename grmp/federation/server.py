"""The server's optimiser: from a rule's result to the step that the global weights take."""

from dataclasses import dataclass

from torch import Tensor

from grmp.core.state import Stateful


@dataclass
class Server(Stateful):
    """Plain descent. An optimiser with a memory overrides `step`, and names that memory in `remembers`."""

    rate: float

    def step(self, delta: Tensor) -> Tensor:
        return delta * self.rate
