"""Settings to objects. Whatever is wrong with them is refused here, before any training."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from grmp.code_changes import POLICIES
from grmp.configuration import Settings, build, check_switch, construct
from grmp.contracts import Attack, Defense, ServerView
from grmp.data.rows import Splits
from grmp.data.target import Target
from grmp.errors import InputError, check_choice, check_number
from grmp.evaluation import Evaluator
from grmp.federation import Federation
from grmp.randomness import role_seed, seeded_globally
from grmp.records import flatten
from grmp.schedule import Schedule
from grmp.simulation import Simulation
from grmp.threat import OBSERVES
from grmp.training.adapters import Lora
from grmp.training.cache import Cache, MemoryCache, UpdateCache
from grmp.training.loading import Origin, choose_device, load_model
from grmp.training.memory import check_memory
from grmp.training.trainer import Recipe, Trainer

# The keys that are read here. All others belong to an object, which refuses those it does not know.
_GROUPS = "federation training target threat attack cache data partition model tuning defense logger"
_SWITCHES = "save_model cache.enabled cache.keep_own_data training.fast"
_KEYS = {
    "": f"names seed output_dir on_code_change device save_model objective {_GROUPS}",
    "model": "name max_tokens learning_rate",
    "tuning": "lora learning_rate_scale",
    "threat": "observes",
    "cache": "enabled dir max_gb keep_own_data",
}


@dataclass(frozen=True)
class Experiment:
    simulation: Simulation
    splits: Splits
    origin: Origin
    guarantee: str | None  # The defense's condition that this federation fails, if any.


def set_up(settings: Settings, *, in_sweep: bool = False, shared_seed: bool = False) -> Experiment:
    """Cheap checks come first, then the data, then the model."""
    check_layout(settings)
    seed, observes = settings["seed"], settings["threat"]["observes"]
    check_number("seed", seed, 0, whole=True)
    check_choice("threat.observes", observes, OBSERVES)
    federation = construct(Federation, settings["federation"], "federation")
    attack, schedule = _attack(settings["attack"], role_seed(seed, "attack"))
    if attack and not federation.attackers:
        raise InputError("federation.attackers is 0, so nobody can attack. For a clean run use attack=none.")
    defense = _role(settings["defense"], Defense, role_seed(seed, "defense"))
    guarantee = defense.check(federation.per_round)

    splits: Splits = build(settings["data"], seed=seed)
    target = construct(Target.named, settings["target"] | {"classes": splits.classes}, "target")
    if not len(target.victims(splits.test)):
        raise InputError(
            f"None of the {len(splits.test)} test rows is a target, so the attack success rate is undefined. "
            "Change target.source or target.keywords ([] targets the whole class), or raise data.test_size."
        )
    clients = build(settings["partition"], rows=splits.train, clients=federation.clients, seed=seed)

    trainer, origin = _trainer(settings, splits, federation, in_sweep)
    held = defense.vectors_held(federation.per_round, federation.clients, federation.rounds)
    check_memory(trainer, federation, held, attack is not None)
    simulation = Simulation(
        seed=seed,
        federation=federation,
        clients=clients,
        classes=len(splits.classes),
        trainer=trainer,
        defense=defense,
        attack=attack,
        attack_trainer=trainer.unacquainted(),
        schedule=schedule,
        target=target,
        observes=observes,
        test=Evaluator(trainer, splits.test, target, len(splits.classes)),
        validation=Evaluator(trainer, splits.validation, target, len(splits.classes)),
        weights=trainer.initial_weights(),
        shared_seed=shared_seed,
    )
    with simulation.turn_of("defense"):
        defense.prepare(ServerView(splits.server, trainer.unacquainted(), federation.server_rate))
    simulation.check_attack()
    return Experiment(simulation, splits, origin, guarantee)


def check_layout(settings: Settings) -> None:
    """Refuse a key that is unknown, deleted or of the wrong kind, among those that no object checks."""
    for group in _GROUPS.split():
        if not isinstance(settings.get(group), dict):
            raise InputError(f"{group} is a group of settings, and cannot be {settings.get(group)!r}.")
    for group, known in _KEYS.items():
        for key in sorted(map(str, (settings[group] if group else settings).keys() ^ set(known.split()))):
            fault = "Missing" if key in known.split() else "Unknown"
            raise InputError(f"{fault} setting {group}{'.' * bool(group)}{key}.")
    check_choice("on_code_change", settings["on_code_change"], POLICIES)
    flat = flatten(settings)
    for key in _SWITCHES.split():
        check_switch(key, flat.get(key))
    if not isinstance(settings["cache"]["dir"], str | None):
        raise InputError(f"cache.dir must be a folder's path or null, not {settings['cache']['dir']!r}.")
    if not isinstance(lora := settings["tuning"]["lora"], dict | None):
        raise InputError(f"tuning.lora cannot be {lora!r}. Use tuning=lora or tuning=full.")


def _role(node: Settings, kind: type, seed: int) -> Any:
    with seeded_globally(seed, "construction"):
        built = build(node)
    if not isinstance(built, kind):
        raise InputError(f"{node['_target_']} must be a subclass of grmp.{kind.__name__}.")
    return built


def _attack(settings: Settings, seed: int) -> tuple[Attack | None, Schedule]:
    timing = {field.name for field in fields(Schedule)}
    schedule = construct(Schedule, {key: settings[key] for key in timing & settings.keys()}, "attack")
    own = {key: value for key, value in settings.items() if key not in timing}
    if own["_target_"] is None and len(own) > 1:
        raise InputError(f"attack=none has no setting {max(own.keys() - {'_target_'})}.")
    return (_role(own, Attack, seed) if own["_target_"] else None), schedule


def _trainer(settings: Settings, splits: Splits, federation: Federation, in_sweep: bool) -> tuple[Trainer, Origin]:
    model, tuning, training = (dict(settings[key]) for key in ("model", "tuning", "training"))
    fast = training.pop("fast")
    recipe = construct(Recipe, training, "training")
    check_number("tuning.learning_rate_scale", tuning["learning_rate_scale"], 0, above=True)
    recipe = replace(recipe, learning_rate=recipe.learning_rate * tuning["learning_rate_scale"])
    classifier, tokeniser, origin = load_model(
        str(model["name"]),
        splits.classes,
        max_tokens=model["max_tokens"],
        seed=settings["seed"],
        device=choose_device(str(settings["device"])),
        lora=construct(Lora, tuning["lora"], "tuning.lora") if tuning["lora"] else None,
        fast=fast,
    )
    cache = _cache(settings["cache"], splits, in_sweep)
    return Trainer(classifier, tokeniser, recipe, parallel=federation.per_round, cache=cache), origin


def _cache(settings: Settings, splits: Splits, in_sweep: bool) -> Cache | None:
    """Updates reveal something of their rows, so those of a user's own data reach the disk only on request."""
    check_number("cache.max_gb", settings["max_gb"], 0)
    if not settings["enabled"]:
        return None
    if splits.public or settings["keep_own_data"]:
        folder = Path(str(settings["dir"])).expanduser() if settings["dir"] else user_cache_path("grmp")
        return UpdateCache(folder, settings["max_gb"])
    return MemoryCache.of_this_process(settings["max_gb"]) if in_sweep else None
