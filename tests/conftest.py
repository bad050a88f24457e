import gc
import importlib
import os
import sys
import textwrap
from pathlib import Path

import hydra
import hydra_memo
import numpy as np
import pytest
from hypothesis import settings

os.environ.update(WANDB_MODE="offline", WANDB_ERROR_REPORTING="false", HF_HUB_DISABLE_PROGRESS_BARS="1")
os.environ.update(FLWR_TELEMETRY_ENABLED="0", FLWR_DISABLE_UPDATE_CHECK="1")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
os.fsync = lambda descriptor: None  # It guards against a power cut, which no test stages.
# At the default, going over the libraries' million objects is a good part of the suite's time.
gc.set_threshold(20_000)
hydra.compose = hydra_memo.compose


def pytest_collection_modifyitems(items):
    """The longest files go first, so that the workers finish together."""
    items.sort(key=lambda item: item.path.parent.name != "studies")


@pytest.fixture(scope="session")
def shared():
    """The folder of public data sets beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs ../shared/data")
    return folder


@pytest.fixture(scope="session", autouse=True)
def _scratch_cache(tmp_path_factory):
    """No test writes to the user's own update cache, and models already downloaded are still found."""
    os.environ.setdefault("HF_HOME", str(Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "huggingface")))
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    from tiny import save_tiny_model

    return save_tiny_model(tmp_path_factory.mktemp("tiny-bert"))


@pytest.fixture(scope="session")
def quick(tiny_model):
    """Overrides for a run of three rounds, two of them with an attack, that takes about a second."""
    return [
        f"model.name={tiny_model}",
        "model.learning_rate=0.01",
        "device=cpu",
        "data.train_size=192",
        "data.test_size=100",
        "data.validation_size=40",
        "data.server_size=40",
        "training.epochs=1",
        "federation.rounds=3",
        "attack.start_round=2",
        "cache.enabled=false",
    ]


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    """The same for the image task."""
    from tiny import drawn

    np.savez(path := tmp_path_factory.mktemp("images") / "lines.npz", **dict(zip("xy", drawn(), strict=True)))
    short = ["federation.rounds=3", "attack.start_round=2", "training.steps=4", "cache.enabled=false", "device=cpu"]
    return ["experiment=images", f"data.path={path}", "target.source=0", "target.destination=1", *short]


@pytest.fixture
def play(quick, tmp_path, monkeypatch):
    """`grmp.run` of a quick run into tmp_path/out, without the figures, which would take longer than it does."""
    import grmp

    monkeypatch.setattr("grmp.runs.runner.draw_run", lambda run: None)

    def play(*overrides, out="run", **roles):
        clean = [] if "attack" in roles else ["attack=none"]
        return grmp.run(*quick, *clean, f"output_dir={tmp_path / out}", *overrides, **roles)

    return play


@pytest.fixture
def modules(tmp_path, monkeypatch):
    """Save modules of a user's own. Each call forgets those imported so far, as a new process would."""
    folder = tmp_path / "modules"
    folder.mkdir()
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name in [name for name in sys.modules if (folder / name.partition(".")[0]).with_suffix(".py").exists()]:
            del sys.modules[name]
        for name in [name for name in sys.modules if (folder / name.partition(".")[0]).is_dir()]:
            del sys.modules[name]
        importlib.invalidate_caches()

    def save(**sources):
        for name, source in sources.items():
            path = folder / f"{name.replace('__', '/')}.py"
            path.parent.mkdir(exist_ok=True)
            path.write_text(textwrap.dedent(source), encoding="utf-8")
        forget()
        return folder

    yield save
    forget()


@pytest.fixture(scope="session")
def reviews(tmp_path_factory):
    """Overrides for a user's own file: 150 generated rows of two classes, from three sites."""
    path = tmp_path_factory.mktemp("reviews") / "reviews.csv"
    verbs, sites = ("lost", "won"), ("Lyon", "Graz", "Oslo")
    rows = (f"the club {verbs[at % 2]} game {at},{verbs[at % 2]},{sites[at % 3]}\n" for at in range(150))
    path.write_text("text,label,site\n" + "".join(rows), encoding="utf-8")
    sizes = [f"data.{split}_size=null" for split in ("train", "test", "validation", "server")]
    return ["data=custom", f"data.path={path}", *sizes, "target.source=lost", "target.destination=won"]
