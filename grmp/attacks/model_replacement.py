"""Model replacement: a poisoned update, boosted until it survives the averaging."""

from dataclasses import dataclass

from grmp.attacks.poisoned_rows import PoisonedRows
from grmp.core.attack import AttackView, Crafted
from grmp.core.settings import Positive


@dataclass
class ModelReplacement(PoisonedRows):
    """Each attacker trains a poisoned model x from the global model w, and sends boost (x - w).

    Source: Bagdasaryan et al. 2020. With `boost` None it is 1 / (server rate x the attackers' share), so that
    FedAvg's next model is the mean of the poisoned ones, plus what the honest clients add.
    """

    boost: Positive | None

    def payload(self, view: AttackView) -> Crafted:
        boost = self.boost or 1 / (view.server_rate * view.share)
        poisoned = self.train(view)
        # Boosting is an attack by itself, even for an attacker who has no row to poison.
        flags = poisoned.poisoned if boost == 1 else None
        return Crafted(poisoned.deltas.mul_(boost), poisoned.diagnostics | {"boost": boost}, poisoned=flags)
