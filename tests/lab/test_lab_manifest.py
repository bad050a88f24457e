import hashlib
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grmp.commands import manifest as manifest_command
from grmp.lab.manifest import Change, Differences, Manifest, compare

FRUIT = ["apples,1", "pears,2", "plums,1", "figs,2"]


@pytest.fixture(scope="module")
def differences(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "rows.csv"

    def record(header, rows):
        path.write_text("\n".join([header, *rows]))
        return Manifest.of(path, header=True, separator=",")

    return lambda then, now, header="text,label": compare(record(header, then), record(header, now))


@pytest.mark.parametrize(
    ("now", "expected"),
    [
        (FRUIT, Differences([], [], [], False)),
        (FRUIT[::-1], Differences([], [], [], True)),
        ([*FRUIT, "pears,2"], Differences([6], [], [], False)),
        (["figs,2", *FRUIT], Differences([2], [], [], False)),
        (FRUIT[1:], Differences([], [2], [], False)),
        (
            ["figs,2", "plums,2", "limes,2", "apples,1"],
            Differences([4], [3], [Change(4, 3, ["label"])], True),
        ),
        (["pears,2", "dates,2", "figs,2"], Differences([], [2], [Change(4, 3, ["label", "text"])], False)),
    ],
)
def test_known_differences(differences, now, expected):
    assert differences(FRUIT, now) == expected


def test_each_copy_of_a_duplicate_counts(differences):
    then = ["a,1", "b,2", "a,1", "c,2", "a,1"]
    assert differences(then, ["a,1", "b,2", "c,2", "a,1"]) == Differences([], [4], [], False)
    assert differences(then, ["a,2", *then[1:]]) == Differences([], [], [Change(2, 2, ["label"])], False)


def test_text_that_moves_between_cells_is_a_change(differences):
    assert not differences(['"a,b",c', "ab,c"], ['a,"b,c"', "ab,c"]).intact


@given(st.integers(0, 999))
def test_edits_are_named_after_a_shuffle(differences, seed):
    generator = np.random.default_rng(seed)
    then = generator.integers(100, size=(60, 16))
    now = np.vstack([then[5:], generator.integers(100, 200, size=(3, 16))])  # 5 removed, 3 unlike any added
    now[:4, 15] += 1
    now[4:6, [0, 1, 15]] += 1
    order = generator.permutation(len(now))
    row = (np.argsort(order) + 2).tolist()
    lines = [[",".join(map(str, cells)) for cells in table] for table in (then, now[order])]
    found = differences(*lines, header=",".join("abcdefghijklmnop"))
    assert (found.removed, found.added) == ([2, 3, 4, 5, 6], sorted(row[-3:]))
    changes = [Change(7 + at, row[at], ["p"] if at < 4 else ["a", "b", "p"]) for at in range(6)]
    assert sorted(found.changed, key=lambda change: change.was) == changes


@pytest.fixture
def recorded(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "f.csv").write_text("\n".join(["text,label", *FRUIT]))
    assert manifest_command.main(["manifest", "f.csv", "--source", "the market"]) == 0
    return tmp_path / "f.csv", tmp_path / "f.csv.manifest.json"


def test_manifest_holds_provenance(recorded):
    file, manifest = recorded
    fields = json.loads(manifest.read_text())
    assert (fields["format"], fields["source"], fields["rows"]) == (1, "the market", [2, 3, 4, 5])
    assert fields["file_sha256"] == hashlib.sha256(file.read_bytes()).hexdigest()
    assert fields["created"].endswith("+00:00")


@pytest.mark.parametrize(
    ("text", "status", "printed"),
    [
        ("label;text\n1;apples\n2;pears\n1;plums\n2;figs\n", 0, "differs outside its rows' values"),
        ("text,label\nfigs,2\napples,2\npears,2\nplums,1\n", 1, "changed: row 3 (was row 2), in 'label'"),
        ("text,class\n" + "\n".join(FRUIT), 1, "The columns were"),
    ],
)
def test_verify(recorded, capsys, text, status, printed):
    recorded[0].write_text(text)
    assert manifest_command.main(["verify", "f.csv"]) == status
    assert printed in capsys.readouterr().out


@pytest.mark.parametrize(
    ("command", "damage", "message"),
    [
        ("manifest", {}, "exists"),
        ("verify", {"format": 2}, "its format is 2"),
        ("verify", {"rows": [2]}, "differ in length"),
    ],
)
def test_refusals_leave_the_manifest_alone(recorded, capsys, command, damage, message):
    manifest = recorded[1]
    manifest.write_text(text := json.dumps(json.loads(manifest.read_text()) | damage))
    with pytest.raises(SystemExit, match="2"):
        manifest_command.main([command, "f.csv"])
    assert message in capsys.readouterr().err
    assert manifest.read_text() == text
