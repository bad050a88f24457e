import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCES = {"grmp": "grmp", "models": "grmp/models", "conf": "grmp/conf"}


def test_a_wheel_holds_everything_and_runs_beside_a_users_own_models_and_conf(tmp_path, quick):
    source, site, project = tmp_path / "source", tmp_path / "site", tmp_path / "project"
    for folder in SOURCES:
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    wanted = {
        f"{installed}/{path.relative_to(source / folder).as_posix()}"
        for folder, installed in SOURCES.items()
        for path in (source / folder).rglob("*")
        if path.is_file()
    }
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", source], check=True, capture_output=True
    )
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == wanted
        wheel.extractall(site)

    (project / "conf").mkdir(parents=True)
    (project / "conf" / "config.yaml").write_text("theirs: true")
    (project / "models.py").write_text("raise SystemExit('the wrong models')")
    command = f"import grmp.models; assert grmp.models.__file__.startswith({str(site)!r})"
    command += "; from grmp.commands.run import main; main()"
    environment = os.environ | {"PYTHONPATH": str(site)}
    subprocess.run(
        [sys.executable, "-c", command, *quick], cwd=project, env=environment, check=True, capture_output=True
    )
    assert len(list(project.glob("results/runs/*/figures/*"))) == 6
