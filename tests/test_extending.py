"""The example of docs/extending.md, run as it is printed."""

import os
import re
import shlex
import subprocess
import sysconfig
from pathlib import Path

from grmp.records import read_run

PAGE = Path(__file__).parents[1] / "docs" / "extending.md"


def test_own_attack_and_defense_from_outside_the_checkout(tmp_path, quick):
    page = PAGE.read_text(encoding="utf-8").split("## An attack")[0]
    files = re.findall(r"^`(\S+)` .*:\n\n```\w+\n((?s:.*?))```", page, re.MULTILINE)
    assert len(files) == 3
    for name, content in files:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content, encoding="utf-8")
    [command] = re.findall(r"```bash\n(.*)\n```", page)
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])

    done = subprocess.run(
        ["bash", "-c", f"{command} {shlex.join(quick)}"],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stderr
    run = read_run(tmp_path / "run")
    assert run.summary["status"] == "finished"
    assert (run.config["names"]["attack"], run.config["attack"]["scale"]) == ("undo", 10)
    assert [record.strength for record in run.records] == [0, 1, 1]
    for record in run.records[1:]:
        assert [client.accepted for client in record.clients] == [not each.malicious for each in record.clients]
