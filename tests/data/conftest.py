import socket
from importlib.resources import files

import pytest
import yaml

from grmp.core.building import build


@pytest.fixture
def write(tmp_path):
    """Save text or bytes, exactly as given."""

    def save(content, name="rows.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    return save


@pytest.fixture(scope="session")
def option():
    """Build an option of a config group from its YAML, such as option("data/custom", path=...)."""

    def built(choice, /, seed=0, **settings):
        node = yaml.safe_load((files("grmp.conf") / f"{choice}.yaml").read_text())
        return build(node | settings, seed=seed)

    return built


@pytest.fixture
def offline_hub(tmp_path, monkeypatch):
    """`datasets` in offline mode with an empty cache. Looking up a host fails the test."""
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("tried the network"))


@pytest.fixture
def hub_folder(tmp_path, offline_hub):
    """Save splits as the hub stores them: Parquet files, with class names in their schema."""
    import datasets

    def save(classes=None, **splits):
        for split, columns in splits.items():
            data = datasets.Dataset.from_dict(columns)
            if classes:
                data = data.cast_column("label", datasets.ClassLabel(names=list(classes)))
            (tmp_path / "repository/data").mkdir(parents=True, exist_ok=True)
            data.to_parquet(tmp_path / f"repository/data/{split}-00000-of-00001.parquet")
        return str(tmp_path / "repository")

    return save
