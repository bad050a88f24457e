"""Updates by parameter, and the parts of a model that every family has."""

import re
from collections.abc import Iterable

from torch import Tensor

from grmp.errors import InputError

_NUMBERED = re.compile(r"(?:^|.*?\.)\d+\.")  # A name up to its first number, as in "encoder.layer.3.".
_EMBEDDING = re.compile(r"embed|\b(wte|wpe|shared)\b")


class Layers(dict[str, Tensor]):
    """Each trainable parameter's name to a view [..., *shape] of the updates, in the model's order.

    The parts are told by the names, and are empty where nothing of them is trained, as with LoRA's embeddings.
    """

    @property
    def embeddings(self) -> "Layers":
        """The tables of tokens and positions, with their norm."""
        return self._only(name for name in self if _EMBEDDING.search(name) and not _NUMBERED.match(name))

    @property
    def blocks(self) -> list["Layers"]:
        """The numbered modules: a transformer's blocks, or the layers of an `nn.Sequential`."""
        prefixes = dict.fromkeys(match[0] for name in self if (match := _NUMBERED.match(name)))
        return [self._only(name for name in self if name.startswith(prefix)) for prefix in prefixes]

    def block(self, index: int) -> "Layers":
        if not -len(blocks := self.blocks) <= index < len(blocks):
            raise InputError(f"There is no block {index}: the model trains {len(blocks)}, numbered from 0.")
        return blocks[index]

    @property
    def head(self) -> "Layers":
        """What follows the last block, or else the last module."""
        names = list(self)
        last = max((at for at, name in enumerate(names) if _NUMBERED.match(name)), default=len(names))
        module = names[-1].rpartition(".")[0]
        return self._only(names[last + 1 :] or (name for name in names if name.rpartition(".")[0] == module))

    def _only(self, names: Iterable[str]) -> "Layers":
        return Layers({name: self[name] for name in names})
