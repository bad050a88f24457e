"""The lab's three stages: train on clean, on poisoned and on repaired rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils import get_tags

from grmp.core.building import build, construct, group
from grmp.core.examples import Indices
from grmp.core.settings import Checked, Settings, SomeShare, Within
from grmp.errors import InputError
from grmp.lab.attacks import Backdoor
from grmp.lab.defenses import Repair, TrustedCopy
from grmp.lab.samples import Samples, flat
from grmp.runs.plan import Policy

STAGES = ("baseline", "poisoned", "recovered")


@dataclass(frozen=True)
class LabSettings(Checked):
    """The choices are functions that build them anew."""

    seed: Annotated[int, Within(0, 2**32 - 1)]
    on_code_change: Policy
    test_share: SomeShare
    standardize: bool
    model: Callable[[], Any]
    attack: Callable[[], Any]
    defense: Callable[[], Any]

    @classmethod
    def of(cls, settings: Settings) -> "LabSettings":
        plain = {key: value for key, value in settings.items() if key not in ("names", "output_dir", "data")}
        choices = {key: partial(build, group(key, settings.get(key))) for key in ("model", "attack", "defense")}
        return construct(cls, plain | choices)


@dataclass(frozen=True)
class Outcome:
    """The training rows before and after the attack, their repair, and what summary.json holds."""

    clean: Samples
    poisoned: Samples
    repair: Repair
    summary: dict[str, Any]


def run(settings: LabSettings, samples: Samples) -> Outcome:
    """Split `samples`, poison the training rows, repair them, and test a model of each stage."""
    seed, attack, defense = settings.seed, settings.attack(), settings.defense()
    clean, test = samples.split(settings.test_share, seed)
    poisoned = attack(clean, np.random.default_rng(seed))
    repair = defense(poisoned, clean) if isinstance(defense, TrustedCopy) else defense(poisoned, seed)

    stages: dict[str, dict[str, Any]] = {}
    predictions = {}
    for stage, rows in zip(STAGES, (clean, poisoned, repair.samples), strict=True):
        model = _train(settings, rows, stage)
        predictions[stage] = model.predict(test.features)
        stages[stage] = _scores(test, predictions[stage], predictions["baseline"])
        if isinstance(attack, Backdoor):
            successes = model.predict(attack.triggered(test).features) == attack.target_in(test)
            stages[stage] |= {"trigger_success": float(successes.mean()), "trigger_rows": len(successes)}

    data = {
        "classes": list(samples.classes),
        "train_rows": len(clean),
        "test_rows": len(test),
        "generated": samples.generated,
        "notes": list(samples.notes),
    }
    return Outcome(clean, poisoned, repair, {"data": data, **_detection(clean, poisoned, repair), **stages})


def _train(settings: LabSettings, rows: Samples, stage: str) -> Any:
    """A fresh model with the same seed in every stage, so that only the rows differ."""
    model = settings.model()
    name = type(model).__name__
    if not (isinstance(model, BaseEstimator) and is_classifier(model)):
        raise InputError(f"model._target_ must be a scikit-learn classifier, and {name} is not.")
    unseeded = [key for key, value in model.get_params().items() if key.endswith("random_state") and value is None]
    model.set_params(**dict.fromkeys(unseeded, settings.seed))
    if not get_tags(model).input_tags.three_d_array:
        scaler = StandardScaler() if settings.standardize else "passthrough"
        model = make_pipeline(FunctionTransformer(flat), scaler, model)
    if len(np.unique(rows.labels)) == 1:
        # An attack may leave one class, which most classifiers refuse and all would have to predict.
        model = DummyClassifier()
    try:
        return model.fit(rows.features, rows.labels)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"Cannot train {name} on the {stage} rows: {error}") from error


def _scores(test: Samples, predicted: Indices, baseline: Indices) -> dict[str, Any]:
    classes = np.arange(len(test.classes))
    per_class = precision_recall_fscore_support(test.labels, predicted, labels=classes, zero_division=np.nan)
    return {
        "accuracy": float((predicted == test.labels).mean()),
        "changed_predictions": int((predicted != baseline).sum()),
        "per_class": {
            name: [None if np.isnan(value) else value for value in values.tolist()]
            for name, values in zip(("precision", "recall", "f1", "rows"), per_class, strict=True)
        },
        "confusion": confusion_matrix(test.labels, predicted, labels=classes).tolist(),
    }


def _detection(clean: Samples, poisoned: Samples, repair: Repair) -> dict[str, Any]:
    """The real poison, and how much of it the defense found. A share of no rows is None."""
    flipped, altered = poisoned.differences(clean)
    poison = flipped | altered
    rows, suspects, found = (int(mask.sum()) for mask in (poison, repair.suspects, poison & repair.suspects))
    return {
        "poison": {"rows": rows, "labels_flipped": int(flipped.sum()), "features_changed": int(altered.sum())},
        "repair": {
            "suspects": suspects,
            "suspect_labels": int(repair.wrong_labels.sum()),
            "suspect_features": int(repair.wrong_features.sum()),
            "found": found,
            "precision": found / suspects if suspects else None,
            "recall": found / rows if rows else None,
            "dropped": len(poisoned) - len(repair.samples),
        },
    }
