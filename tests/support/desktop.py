"""Starting QGIS desktop under Xvfb, in a fresh profile, to play one of the scenes in `scenes.py`."""

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

from . import ROOT

OFF_THE_NETWORK = r"""
[core]
httpsfeedqgisorg\disabled=true
NewsFeed\httpsfeedqgisorg\disabled=true
[qgis]
checkVersion=false
allowVersionCheck=false
[plugins]
automatically-check-for-updates=false
[fonts]
downloadMissingFonts=false
"""


def make_zip(folder):
    return runpy.run_path(str(ROOT / "tools" / "make_zip.py"))["make_zip"](folder / "colonycount.zip")


def download_wheels(folder):
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:"]
    subprocess.run([*pip, "-r", ROOT / "requirements.txt", "--dest", folder], check=True)
    return folder


def bare_environment(folder):
    """Return variables under which QGIS's own Python lacks the engine's packages, as a user's does."""
    (folder / "bare").mkdir(exist_ok=True)
    (folder / "bare" / "sitecustomize.py").write_text(
        "import sys\nsys.modules.update(onnxruntime=None, safetensors=None, torch=None)\n"
    )
    paths = [path for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if "qgis" in path]
    variables = {name: value for name, value in os.environ.items() if name != "COLONYCOUNT_PYTHON"}
    return variables | {"PYTHONPATH": os.pathsep.join([str(folder / "bare"), *paths]), "PROJ_NETWORK": "OFF"}


def play(scene, folder, engine=None, **inputs):
    """Install the ZIP, play a scene, and return what it reported. With `pictures`, screenshots are left in `folder`."""
    settings = folder / "perfil de José" / "profiles" / "default" / "QGIS" / "QGIS3.ini"
    if not settings.exists():
        settings.parent.mkdir(parents=True)
        settings.write_text(OFF_THE_NETWORK)
    report = folder / "report.json"
    report.unlink(missing_ok=True)
    job = {"scene": scene, "folder": folder, "zip": make_zip(folder), "support": Path(__file__).parent, **inputs}
    width, height = job.setdefault("screen", (1500, 940))
    variables = os.environ | {"COLONYCOUNT_PYTHON": engine} if engine else bare_environment(folder)
    variables |= {"QT_QPA_PLATFORM": "xcb", "SCENE": str(folder / "job.json")}
    (folder / "job.json").write_text(json.dumps(job, default=str))
    qgis = [
        "qgis",
        "--nologo",
        "--noversioncheck",
        "--profiles-path",
        settings.parents[3],
        "--code",
        Path(__file__).with_name("scenes.py"),
    ]
    done = subprocess.run(
        ["xvfb-run", "-a", "-s", f"-screen 0 {width}x{height}x24", *qgis],
        env=variables,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert report.exists(), done.stdout + done.stderr
    facts = json.loads(report.read_text())
    assert "failure" not in facts, facts["failure"] + done.stderr
    assert done.returncode == 0, done.stderr
    return facts
