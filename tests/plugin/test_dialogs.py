"""Every dialog of the toolbox runs once it has been told what to work on."""

import shutil
from pathlib import Path

import pytest
import shapely
from qgis.core import QgsApplication, QgsLayerTreeModel, QgsProject
from qgis.gui import QgsBrowserGuiModel, QgsLayerTreeView
from qgis.PyQt.QtWidgets import QTextEdit

from colonycount.plugin.common import results_folder
from support.clips import swim, write_video
from support.confirming import confirmed
from support.fieldwork import call, flight
from support.files import box, on_map, write_vector
from support.flights import EXACT, fly, plan

# These take minutes, and other tests see them to their end. Here they are cancelled once they are at work.
LONG = ("train", "videotrain", "setup", "offlinekit")


@pytest.fixture
def subjects(simulated, tmp_path):
    """What each algorithm is to work on, in an order in which they can run. All else is left as the dialog has it."""
    rgb = simulated.rgb[:, 200:520, 400:720]
    mosaic, later = (flight(tmp_path / "flights" / f"Cape_{year}-12-01.tif", rgb) for year in (2025, 2026))
    zones = write_vector(tmp_path / "zones.gpkg", [box(0, 0, 160, 320)], geometry_type="Polygon")
    birds = simulated.birds - (400, 200)
    birds = on_map(shapely.points(birds[((birds > 0) & (birds < 320)).all(axis=1)]))
    labels = {"INPUTS": [mosaic], "LABELS": write_vector(tmp_path / "birds.gpkg", birds, geometry_type="Point")}
    count = call("count", mosaic, "--zones", zones, "--points", "--out", tmp_path / "counted").result
    (tmp_path / "table.csv").write_text(f"mosaic,site,date\n{mosaic},Cape,2025-12-01\n{later},Cape,2026-12-01")
    season = call("survey", tmp_path / "table.csv", "--out", tmp_path / "season").results[0]["season_path"]
    fly(tmp_path / "card", simulated.rgb, plan((700, 904), 0.3, (130, 200), side_overlap=-1), EXACT)
    strips = call("count", tmp_path / "card", "--out", tmp_path / "strips").result["counts_path"]
    clip = write_video(tmp_path / "reef.mp4", swim([2] * 4)[0])
    stations = write_vector(tmp_path / "stations.gpkg", birds[:1], geometry_type="Point", video=[clip.name])
    counts = {"COUNTS": count["counts_path"]}
    return {
        "count": {"INPUT": mosaic},
        "countfolder": {"INPUT": mosaic.parent},
        "countflight": {"INPUT": tmp_path / "card"},
        "stitch": {"INPUT": tmp_path / "card"},
        "transects": {
            "COUNTS": strips,
            "AREA": write_vector(tmp_path / "area.gpkg", [box(0, 0, 904, 700)], geometry_type="Polygon"),
        },
        "abundance": {"INPUT": count["density_path"], "ZONES": zones},
        "checkdraw": counts,
        "checkenter": counts | {"ZONE": 1, "COUNT": 12},
        "checklearn": counts,
        "checkmerge": counts | {"COPY": shutil.copy(count["counts_path"], tmp_path / "counted" / "copy.gpkg")},
        "checkestimate": counts,
        "checkwithdraw": counts | {"ZONE": 1},
        "review": counts,
        "draft": {"INPUT": mosaic.parent},
        "survey": {"TABLE": tmp_path / "table.csv"},
        "compare": {"SEASON": season},
        "report": counts,
        "export": {"COUNTS": season, "CREATOR": "Ana", "SCIENTIFIC_NAME": "Pygoscelis papua"},
        "evaluate": labels | {"WHOLE_IMAGES": True},
        "importlabels": {"INPUTS": [mosaic], "LABEL_FILE": labels["LABELS"]},
        "suggest": {"INPUT": mosaic},
        "train": labels,
        "video": {"STATIONS": stations, "FIELD": "video"},
        "videotrain": {"LABELS": confirmed(tmp_path / "confirmed")},
        "setup": {},
        "offlinekit": {},
    }


def as_typed(value):
    return list(map(str, value)) if isinstance(value, list) else str(value) if isinstance(value, Path) else value


def test_every_dialog_runs_with_its_defaults(subjects, plugin, qgis_processing, qgis_iface, qtbot, monkeypatch):
    from processing.gui.AlgorithmDialog import AlgorithmDialog

    browser, tree = QgsBrowserGuiModel(), QgsLayerTreeView()
    tree.setModel(QgsLayerTreeModel(QgsProject.instance().layerTreeRoot(), tree))
    monkeypatch.setattr(qgis_iface, "browserModel", lambda: browser, raising=False)
    monkeypatch.setattr(qgis_iface, "layerTreeView", lambda: tree, raising=False)
    provider = QgsApplication.processingRegistry().providerById("colonycount")
    assert {algorithm.name() for algorithm in provider.algorithms()} == subjects.keys()
    for name, subject in subjects.items():
        dialog = AlgorithmDialog(provider.algorithm(name).create(), parent=qgis_iface.mainWindow())
        # QGIS deletes a hidden dialog when its algorithm succeeds, which may be before its log is read.
        dialog.show()
        dialog.setParameters({key: as_typed(value) for key, value in subject.items()})
        # A value that the dialog refuses would open a message box, and wait for ever.
        parameters = dialog.createProcessingParameters()
        assert dialog.algorithm().checkParameterValues(parameters, dialog.processingContext()) == (True, ""), name
        if name in ("survey", "countflight", "train"):
            # What people put work into must not go where QGIS deletes it.
            assert str(results_folder()) in parameters.get("OUTPUT_FOLDER", parameters.get("OUTPUT")), name
        for output in {"OUTPUT_COUNTS", "OUTPUT_DENSITY"} & parameters.keys():
            assert str(results_folder()) in parameters[output].sink.staticValue(), name
        with qtbot.waitSignal(dialog.algorithmFinished, timeout=60_000) as ending:
            dialog.runButton().click()
            feedback = dialog.feedback
            if name in LONG:
                feedback.progressChanged.connect(feedback.cancel)
        log = dialog.findChild(QTextEdit, "txtLog").toPlainText()
        assert ending.args[0] or (name in LONG and feedback.isCanceled()), log
        dialog.close()
