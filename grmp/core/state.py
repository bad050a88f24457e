"""What an object remembers between rounds."""

from typing import Any, ClassVar


class Stateful:
    """Checkpoints hold its state: the attributes named in `remembers`, unless it overrides both methods."""

    remembers: ClassVar[tuple[str, ...]] = ()

    def state_dict(self) -> dict[str, Any]:
        """Tensors, numbers and strings, in any nesting of dicts and lists."""
        held = {name: getattr(self, name) for name in self.remembers}
        return {name: each.state_dict() if isinstance(each, Stateful) else _own(each) for name, each in held.items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Take up what `state_dict` returned."""
        for name in state.keys() & self.remembers:
            if isinstance(held := getattr(self, name), Stateful):
                held.load_state_dict(state[name])
            else:
                setattr(self, name, _own(state[name]))


def _own(value: object) -> object:
    return value.copy() if isinstance(value, dict | list) else value
