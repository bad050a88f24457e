"""How many updates a rule needs: to be defined at all, and for its guarantee to hold."""

from dataclasses import dataclass

from grmp.core.defense import Defense
from grmp.core.settings import Whole
from grmp.errors import InputError


def require(rule: str, clients: int, needed: int, remedy: str = "Use more clients.") -> None:
    """Refuse fewer updates than `rule` is defined for."""
    if clients < needed:
        raise InputError(f"{rule} needs at least {needed} updates a round, and gets {clients}. {remedy}")


@dataclass
class Robust(Defense):
    """A rule that is set to withstand f attackers. Unless it says otherwise, its guarantee needs n > 2f."""

    assumed_attackers: Whole

    def check(self, clients: int) -> str | None:
        return self.unless(clients > 2 * self.assumed_attackers, "n > 2f", clients)

    def require(self, rule: str, clients: int, needed: int) -> None:
        """Refuse fewer updates than `rule` is defined for, with this f."""
        rule = f"{rule} with assumed_attackers={self.assumed_attackers}"
        require(rule, clients, needed, "Use more clients, or assume fewer attackers.")

    def unless(self, holds: bool, condition: str, clients: int) -> str | None:
        """What `check` returns for a guarantee's condition."""
        return None if holds else f"{condition} (n = {clients}, f = {self.assumed_attackers})"
