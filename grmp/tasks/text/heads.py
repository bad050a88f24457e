"""A classification head that comes trained, and which of its outputs is which class."""

from collections.abc import Sequence

from torch import nn

from grmp.data.labels import plain_name
from grmp.models.classifier import Classifier


def align_head(classifier: Classifier, labels: Sequence[str], classes: Sequence[str], new: set[str]) -> list[str]:
    """Start each class from the output that the model's own `labels` call so. Returns what the user should know.

    A head that is among the `new` weights has learnt nothing that could be misread.
    """
    module, body = classifier.module, set(classifier.module.base_model.modules())
    layers = [name for name, each in module.named_modules() if isinstance(each, nn.Linear) and each not in body]
    if not layers or f"{layers[-1]}.weight" in new or len(labels) != len(classes):
        return []
    outputs = {plain_name(label).casefold(): at for at, label in enumerate(labels)}
    named = {at: outputs[name.casefold()] for at, name in enumerate(classes) if name.casefold() in outputs}
    spare = iter(sorted(set(range(len(labels))) - set(named.values())))
    order = [named[at] if at in named else next(spare) for at in range(len(classes))]
    for name in {f"{layers[-1]}.weight", f"{layers[-1]}.bias"} & classifier.initial.keys():
        classifier.initial[name] = classifier.initial[name].detach()[order]
    guessed = [f"{labels[order[at]]} is read as {name}" for at, name in enumerate(classes) if at not in named]
    if not guessed:
        return []
    listed = ", ".join(guessed[:8]) + ", ..." * (len(guessed) > 8)
    return [f"its trained head names other classes, so by their order {listed}. To match by name, edit its id2label"]
