"""Finding and building the engine."""

import http.server
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import zipfile
from pathlib import Path

import psutil
import pytest
from pytest import approx
from qgis.core import QgsNetworkAccessManager, QgsProcessingException, QgsRasterLayer, QgsSettings

from colonycount.core.results.store import CountFile
from colonycount.plugin.common import Setting
from colonycount.plugin.engine import describe, installer, interpreters, kits
from colonycount.plugin.engine.diagnostics import diagnose
from colonycount.plugin.engine.interpreters import find_engine, programs_under
from colonycount.plugin.engine.process import Ending, Python, recent_output
from colonycount.plugin.engine.support import Support
from support import ROOT
from support.pythons import snapshot


@pytest.mark.slow
def test_set_up_killed_halfway_is_retried_and_the_count_goes_on(bare, wheels, mosaic, desktop, plugin, count, qtbot):
    desktop.open(QgsRasterLayer(str(mosaic), "colony"))
    panel = plugin.panel()
    panel.count_button.click()
    assert panel.setup.isVisible() and "200 MB" in panel.setup.explanation.text()
    panel.setup.kit.setFilePath(str(wheels))
    panel.setup.install_button.click()
    folder = interpreters.engine_folder()
    qtbot.waitUntil(lambda: any(folder.glob("*/numpy/__pycache__")), timeout=120_000)
    psutil.Process().children()[0].kill()
    qtbot.waitUntil(lambda: not panel.setup.job.busy, timeout=30_000)
    assert "killed" in panel.setup.message.text() and find_engine() is None

    # What is left when QGIS itself is killed.
    (folder / "colonycount-engine-7" / "numpy").mkdir(parents=True)
    (folder / "colonycount-engine-notes").mkdir()
    assert find_engine() is None
    panel.setup.install_button.click()
    qtbot.waitUntil(lambda: not panel.results.isHidden(), timeout=240_000)
    (counted,) = Path(Setting.OUTPUT_FOLDER.get()).glob("*_counts.gpkg")
    assert CountFile(counted).record.abundance == approx(count(mosaic).abundance, abs=0.5)
    assert "unchecked" in panel.results.total.text()
    assert sorted(folder.iterdir()) == [Path(find_engine().packages), folder / "colonycount-engine-notes"]
    assert find_engine(Support.TRAINING) is None
    assert "onnxruntime: 1." in diagnose()


@pytest.mark.parametrize(("name", "support"), [("count", Support.COUNTING), ("train", Support.TRAINING)])
def test_the_toolbox_offers_set_up_when_it_is_needed(bare, mosaic, plugin, process, name, support):
    with pytest.raises(QgsProcessingException, match="Set up the engine"):
        process(name, INPUT=str(mosaic))
    assert plugin.panel().setup.isVisible() and plugin.panel().setup.support.currentIndex() == support


@pytest.mark.slow
def test_set_up_goes_through_qgiss_proxy_and_names_its_refusal(bare, process, monkeypatch):
    asked = []

    class Proxy(http.server.BaseHTTPRequestHandler):
        def do_CONNECT(self):
            asked.append((self.path, self.headers["Proxy-Authorization"]))
            self.send_error(407)

    for name in ("no_proxy", "NO_PROXY", "PIP_FIND_LINKS", "PIP_EXTRA_INDEX_URL"):
        monkeypatch.delenv(name, raising=False)
    with http.server.HTTPServer(("127.0.0.1", 0), Proxy) as server, socket.socket() as index:
        index.bind(("127.0.0.1", 0))
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("PIP_INDEX_URL", f"https://127.0.0.1:{index.getsockname()[1]}/simple")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        proxy = {
            "Enabled": True,
            "Type": "HttpProxy",
            "Host": "127.0.0.1",
            "Port": server.server_port,
            "User": "ana",
            "Password": "s3@cret",
        }
        for key, value in proxy.items():
            QgsSettings().setValue(f"proxy/proxy{key}", value)
        try:
            QgsNetworkAccessManager.instance().setupDefaultProxyAndCache()
            with pytest.raises(QgsProcessingException, match="proxy did not let"):
                process("setup")
            assert asked[0] == (f"127.0.0.1:{index.getsockname()[1]}", "Basic YW5hOnMzQGNyZXQ=")
            assert "cret" not in diagnose()
        finally:
            server.shutdown()
            QgsSettings().remove("proxy")
            QgsNetworkAccessManager.instance().setupDefaultProxyAndCache()
        with pytest.raises(QgsProcessingException, match="could not be reached"):
            process("setup")
    assert not any(interpreters.engine_folder().iterdir())


@pytest.mark.slow
@pytest.mark.parametrize(("system", "tag"), [("Windows", "win_amd64"), ("macOS (Apple silicon)", "arm64")])
def test_an_offline_kit_resolves_for_other_systems(process, tmp_path, system, tag):
    process(
        "offlinekit",
        SYSTEM=list(kits.SYSTEMS).index(system),
        PYTHON_VERSION="3.12",
        OUTPUT_FOLDER=str(tmp_path / "my kit"),
    )
    wheels = {path.name.partition("-")[0].lower(): path for path in tmp_path.glob("my kit/*.whl")}
    assert {requirement.partition(">")[0].replace("-", "_") for requirement in Support.COUNTING.requirements} <= set(
        wheels
    )
    assert all(wheels[name].stem.endswith(tag) for name in ("onnxruntime", "rasterio", "shapely", "pyogrio"))
    assert sum(path.stat().st_size for path in wheels.values()) / 1e6 == approx(
        installer.download_megabytes(Support.COUNTING), rel=0.35
    )


@pytest.mark.parametrize(
    ("system", "version", "support", "reason"),
    [("Windows", "3.9", Support.COUNTING, "3.10 or later"), ("macOS (Intel)", "3.12", Support.TRAINING, "Intel Macs")],
)
def test_a_kit_that_could_not_work_is_refused(process, system, version, support, reason):
    with pytest.raises(QgsProcessingException, match=reason):
        process("offlinekit", SYSTEM=list(kits.SYSTEMS).index(system), PYTHON_VERSION=version, SUPPORT=int(support))


@pytest.mark.slow
def test_a_set_up_that_fails_names_the_cause_and_leaves_the_earlier_engine(
    bare, wheels, plugin, process, qtbot, tmp_path
):
    engine = Path(process("setup", KIT=str(wheels))["PACKAGES"])
    before, kit = snapshot(engine), shutil.copytree(wheels, tmp_path / "kit")
    (wheel,) = kit.glob("safetensors-*.whl")

    def break_its_code():
        with zipfile.ZipFile(wheel, "a") as archive:
            archive.writestr("safetensors/./__init__.py", "raise ImportError('safetensors is blocked')")

    def spoil_a_byte():
        content = bytearray(wheel.read_bytes())
        content[len(content) // 2] ^= 255
        wheel.write_bytes(content)

    faults = {
        break_its_code: "safetensors is blocked",
        spoil_a_byte: "is damaged",
        lambda: wheel.write_bytes(wheel.read_bytes()[:1000]): "safetensors is damaged",
        wheel.unlink: "kit lacks a package",
    }
    for fault, cause in faults.items():
        fault()
        with pytest.raises(QgsProcessingException, match=cause):
            process("setup", KIT=str(kit))
        assert list(engine.parent.iterdir()) == [engine] and snapshot(engine) == before

    window = plugin.panel().setup
    window.kit.setFilePath(str(kit))
    window.folder.setFilePath(str(tmp_path / "another folder"))
    with qtbot.waitSignal(window.job.failed, timeout=120_000):
        window.install_button.click()
    assert find_engine().packages == str(engine)

    window.kit.setFilePath(str(wheels))
    with qtbot.waitSignal(window.ready, timeout=240_000):
        window.install_button.click()
    assert Path(find_engine().packages).parent == tmp_path / "another folder" and not engine.exists()


def test_the_venv_of_version_0_1_0_still_counts(bare, mosaic, process, count):
    venv = interpreters.engine_folder() / "colonycount-engine-1767225600000"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "--system-site-packages", venv], check=True)
    (venv / "ready.json").write_text('{"support": 0, "keeps": [], "gpu": null}')
    assert Path(find_engine().path).parent == venv / "bin"
    assert process("count", INPUT=str(mosaic))["ABUNDANCE"] == approx(count(mosaic).abundance)


@pytest.mark.parametrize(
    ("installed", "met"), [("2.5.1", False), ("2.6", True), ("2.14.1+cu126", True), ("2.15.0a0", False)]
)
def test_both_bounds_of_a_requirement_hold(monkeypatch, installed, met):
    monkeypatch.setattr(describe.importlib.metadata, "version", lambda _: installed)
    assert describe.is_met("torch>=2.6.0,<2.15") == met


def test_every_requirement_has_the_form_that_the_plugin_reads():
    assert all(re.fullmatch(r"[\w-]+>=[\d.]+(,<[\d.]+)?", line) for line in Support.GPU.requirements)


def test_a_folder_that_is_no_kit_is_named(process, tmp_path):
    with pytest.raises(QgsProcessingException, match="holds no packages"):
        process("setup", KIT=str(tmp_path))


def test_a_named_interpreter_that_is_missing_is_named(bare, mosaic, process, tmp_path):
    Setting.PYTHON.set(str(tmp_path / "python"))
    with pytest.raises(QgsProcessingException, match="python could not be started"):
        process("count", INPUT=str(mosaic))
    recent_output.append("/surveys/Hidden Cove/a.tif: https://me:p@ss@index.example/simple?token=k3y")
    report = diagnose()
    assert "could not be started" in report and "a.tif" in report and "index.example" in report
    assert not any(secret in report for secret in ("Hidden Cove", "p@ss", "ss@index", "k3y"))


@pytest.mark.parametrize(
    ("platform", "prefix", "program", "python"),
    [
        ("win32", "OSGeo4W/apps/Python312", "OSGeo4W/bin/qgis-bin.exe", "OSGeo4W/apps/Python312/python.exe"),
        (
            "win32",
            "Program Files/QGIS/apps/Python312",
            "Program Files/QGIS/bin/qgis-ltr-bin.exe",
            "Program Files/QGIS/bin/python3.exe",
        ),
        ("win32", "José María/engine", "José María/engine/none", "José María/engine/Scripts/python.exe"),
        ("darwin", "QGIS.app/Contents/MacOS", "QGIS.app/Contents/MacOS/QGIS", "QGIS.app/Contents/MacOS/bin/python3"),
        ("darwin", "QGIS.app/Contents/Frameworks", "QGIS.app/Contents/MacOS/QGIS", "QGIS.app/Contents/MacOS/python"),
        ("linux", "usr", "usr/bin/qgis", "usr/bin/python3"),
    ],
)
def test_the_interpreter_is_found_in_each_systems_layout(tmp_path, platform, prefix, program, python):
    for name in (program, python):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert programs_under(tmp_path / prefix, platform, str(tmp_path / program))[0] == tmp_path / python


def test_qgiss_variables_are_dropped_for_the_child_only(monkeypatch):
    names = {"PYTHONHOME", "PYTHONEXECUTABLE", "PYTHONPLATLIBDIR", "PROJ_DATA", "GDAL_DATA"}
    for name in names:
        monkeypatch.setenv(name, r"C:\OSGeo4W\share")
    assert names & set(Python("python", ("PYTHONHOME",)).environment()) == {"PYTHONHOME"}
    assert os.environ["PROJ_DATA"] == r"C:\OSGeo4W\share"


@pytest.mark.parametrize(
    "ending", [Ending(-1073741515, True, ""), Ending(1, False, "ImportError: DLL load failed while importing")]
)
def test_a_missing_windows_runtime_is_named(ending):
    assert "Visual C++" in ending.cause()


def test_the_engine_ends_when_qgis_is_gone(large_mosaic, tmp_path):
    # A QGIS that dies closes its ends of the pipes, and does nothing else.
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    child = subprocess.Popen([sys.executable, ROOT / "plugin/engine/bootstrap.py"], **pipes)
    child.stdin.write(
        json.dumps(["colonycount", "count", str(large_mosaic), "--out", str(tmp_path), "--json"]).encode()
    )
    child.stdin.close()
    child.stdout.readline()
    child.stderr.close()
    assert child.wait(timeout=60) != 0
    assert not list(tmp_path.iterdir())
