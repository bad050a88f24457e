"""The manual's links lead somewhere, its commands name settings that exist, and its examples run."""

import re
import shlex
from functools import partial
from pathlib import Path

import pytest
from forked import BRIEF

import grmp
from grmp.commands.dry_sweep import cells_of
from grmp.runs.composing import composed, resolve
from grmp.runs.overrides import keys_of

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def examples(page, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def commands():
    """The arguments of each command that takes settings, but for those that need the reader's own YAML files."""
    for page in PAGES:
        script = "".join(examples(page, "sh|bash|console")).replace("\\\n", "")
        for program, rest in re.findall(r"(?:^|\$ |=0 )(grmp|grmp-evaluate|grmp-lab) (.*)", script, re.MULTILINE):
            arguments = shlex.split(rest, comments=True)
            if overrides := [each for each in arguments if "=" in each]:
                yield pytest.param(program, overrides, id=f"{page.stem}: {program} {' '.join(overrides)[:50]}")


def test_the_commands_are_found():
    pages = {each.id.partition(":")[0] for each in commands()}
    assert pages >= {"README", "generation", "images", "privacy", "training", "audits"}


@pytest.mark.parametrize(("program", "overrides"), list(commands()))
def test_a_command_names_choices_and_settings_that_exist(program, overrides):
    cell = cells_of(overrides)[-1]
    with composed(cell, package="grmp.conf.lab" if program == "grmp-lab" else "grmp.conf") as config:
        names = resolve(config, config.hydra.runtime.choices, keys_of(cell))["names"]
    chosen = dict(each.split("=", 1) for each in cell)
    assert all(names[group] == chosen[group] for group in chosen.keys() & names.keys())


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("README.md", "tensor([2.5000]"),
        ("docs/defenses.md", "14.0 [329.0, 161.0, 54.0, 38.0, 30.0, 110.0]"),
        ("docs/runs.md", " finished\n"),
        ("docs/workbench.md", "Round 2/2"),
    ],
)
def test_the_python_examples_run(name, printed, quick, tmp_path, monkeypatch, capsys):
    """On the tiny model. test_notebook.py plays a whole evaluation."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("grmp.runs.runner.draw_run", lambda run: None)
    monkeypatch.setattr(grmp, "run", partial(grmp.run, *quick, BRIEF))
    monkeypatch.setattr(grmp, "evaluate", partial(grmp.evaluate, "data=generated", *quick, "dry_run=true"))
    exec("".join(examples(ROOT / name, "python")), {"__name__": "__main__"})
    assert printed in capsys.readouterr().out
