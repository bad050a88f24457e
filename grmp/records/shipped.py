"""What grmp ships, as its YAML files tell: each class's defaults, and where it lives today."""

import re
from functools import cache
from os.path import commonprefix
from pathlib import Path

import yaml

import grmp.conf
from grmp.core.settings import Settings
from grmp.records.settings import nodes

_CONF, _PACKAGE = Path(grmp.conf.__file__).parent, Path(grmp.__file__).parent

# The released classes and functions, by their last name. A revision rises when a change alters what the same
# settings and seed give, and only then. What is not listed is someone's work in progress, and known by its source.
REVISIONS = dict.fromkeys(
    """
    Adaptive Alie Backdoor FangKrum FangTrimmedMean FeatureNoise Gaussian Grmp InnerProduct LabelFlip Manifold Mimic
    MinMax MinSum ModelReplacement Neurotoxin Payload Search SignFlip Solver Tailored
    AgrTailored ConstrainAndScale DistributedBackdoor LayerPoisoning OptimalAlie OptimalInnerProduct PoisonedFL
    Creep RareEmbedding
    Bucketing Bulyan CenteredClip ClientPrivacy CosineFilter DnC DualAudit FLTrust FedAvg Flame FoolsGold
    GeometricMedian Krum Median MultiKrum MultiMetric NearestNeighbourMixing NormClip OutcomeCheck Reputation
    RobustLearningRate SemanticAudit StructuralAudit Threshold TrimmedMean
    AdaptiveClip AlignIns CovarianceFilter FLDetector HuangMetrics Lasa SignGuard
    FullAudit LearnedTrust PhraseSearch Questions TriggerAudit
    TextClassification ImageClassification Generation classes column dirichlet iid load shards
    Adam Momentum Yogi Gram Groups Quantiser SecureSum
    ConvolutionalClassifier Noise RandomFlip Suspects TargetedFlip Toggle TrustedCopy digits generated iris
    """.split(),  # noqa: SIM905
    1,
)


class _Loader(yaml.CSafeLoader):
    """Takes 1e-5 for a number, as Hydra does. Hydra itself would need longer than a whole report."""


_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"\d+e-?\d+$"), list("0123456789"))


def revision(target: str) -> int | None:
    """None unless `target` is a released part of grmp."""
    return REVISIONS.get(_last_name(target)) if target in _defaults() else None


def general_defaults() -> Settings:
    """conf/config.yaml, without the values that others decide."""
    return _without_placeholders(_read(_CONF / "config.yaml"))


def defaults_of(target: str) -> Settings:
    return _defaults().get(target, {})


def choices(group: str) -> list[str]:
    return [name.removeprefix(f"{group}/") for name in _files() if name.startswith(f"{group}/")]


def choice(name: str) -> Settings:
    """A YAML such as "defense/krum". What it takes from another group, as a wrapper its inner rule, is a name."""
    path = _CONF / f"{name}.yaml"
    taken = (entry for entry in _load(path).get("defaults", ()) if isinstance(entry, dict)) if name in _files() else ()
    return _files().get(name, {}) | {key.rpartition("@")[2]: each for entry in taken for key, each in entry.items()}


def current_target(node: Settings, origin: str) -> str:
    """The `_target_` of a stored node today. `origin` is the YAML that it came from."""
    target: str = node["_target_"]
    if not target.startswith("grmp.") or target in _defaults() or _is_defined(target):
        return target
    chosen = own if (own := _files().get(origin, {})).get("_target_") else {}
    namesakes = [each for each in _defaults() if _last_name(each) == _last_name(target)]
    if namesakes and chosen.get("_target_") not in namesakes:
        return max(namesakes, key=lambda each: len(commonprefix([each[::-1], target[::-1]])))  # noqa: RUF071
    return chosen["_target_"] if chosen and (namesakes or chosen.keys() <= node.keys()) else target


def _last_name(target: str) -> str:
    return target.rpartition(".")[2]


def _is_defined(target: str) -> bool:
    """Without an import, which would bring in torch."""
    *module, name = target.split(".")[1:]
    path = Path(f"{_PACKAGE.joinpath(*module)}.py")
    return path.is_file() and bool(re.search(rf"^(class|def) {re.escape(name)}\b", path.read_text("utf-8"), re.M))


@cache
def _load(path: Path) -> Settings:
    return yaml.load(path.read_bytes(), _Loader) or {}


def _read(path: Path) -> Settings:
    """A YAML over those that it names beside it."""
    own = dict(_load(path))
    bases = (path.with_name(f"{entry}.yaml") for entry in own.pop("defaults", ()) if str(entry).isidentifier())
    return {key: value for base in bases if base.exists() for key, value in _read(base).items()} | own


@cache
def _files() -> dict[str, Settings]:
    paths = sorted(path for path in _CONF.glob("*/**/*.yaml") if path.parent.name not in ("launcher", "command"))
    return {path.relative_to(_CONF).with_suffix("").as_posix(): _read(path) for path in paths}


@cache
def _defaults() -> dict[str, Settings]:
    found = (node for _, node in nodes(_files()))
    return {node["_target_"]: node for node in reversed(list(found)) if node["_target_"].startswith("grmp.")}


def _without_placeholders(node: Settings) -> Settings:
    return {
        key: _without_placeholders(value) if isinstance(value, dict) else value
        for key, value in node.items()
        if not str(value).startswith(("${", "???"))
    }
