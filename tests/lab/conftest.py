import pytest

from grmp.core.building import build
from grmp.lab import stages
from grmp.runs.composing import compose


@pytest.fixture(scope="session")
def settings_of():
    return lambda *overrides: compose(overrides, package="grmp.conf.lab")


@pytest.fixture(scope="session")
def load(settings_of):
    """The data that the overrides name."""
    return lambda *overrides: build(settings_of(*overrides)["data"])


@pytest.fixture(scope="session")
def run(settings_of):
    """An experiment's outcome. The data is read-only, so every test also checks that it is never changed."""

    def run(*overrides):
        settings = settings_of(*overrides)
        samples = build(settings["data"])
        samples.features.flags.writeable = samples.labels.flags.writeable = False
        outcome = stages.run(stages.LabSettings.of(settings), samples)
        outcome.summary.update(settings=settings, fingerprint=samples.fingerprint)
        return outcome

    return run
