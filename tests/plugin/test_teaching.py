"""Teaching in the panel."""

import shutil

import pytest
import shapely
from pytest import approx
from qgis.core import QgsGeometry, QgsRasterLayer, QgsRectangle
from qgis.PyQt.QtCore import QPoint

from colonycount.core.simulate import CRS
from colonycount.plugin.gui.marking.lesson import Lesson
from colonycount.plugin.gui.marking.tool import MarkTool
from support.files import box, on_map, read_table, write_vector
from support.flock import LENGTH_PIXELS, PIXEL_M, write_flock
from support.hands import Hands


@pytest.fixture
def panel(desktop, plugin, tmp_path):
    _, ends = write_flock(tmp_path / "meadow.tif", 500, 400)
    desktop.canvas.setDestinationCrs(desktop.open(QgsRasterLayer(str(tmp_path / "meadow.tif"), "meadow")).crs())
    desktop.canvas.setExtent(QgsRectangle(*shapely.LineString(ends).buffer(3).bounds))
    panel = plugin.panel()
    panel.ends = ends
    return panel


def test_the_first_dots_need_no_training_and_every_square_is_in_the_file_at_once(
    panel, desktop, qtbot, tmp_path, monkeypatch
):
    def saved(layer, field):
        return read_table(tmp_path / "results" / "meadow_labels.gpkg", layer)[field].tolist()

    def square():
        qtbot.waitUntil(lambda: page.place is not None or bool(page.problem.text()), timeout=60_000)
        assert not page.problem.text()

    monkeypatch.setattr(Lesson, "can_learn", False)
    hands, (start, end) = Hands(desktop.canvas, CRS), panel.ends
    panel.teach()
    page = panel.page
    # The page's buttons take no focus, so nothing says when the name is finished.
    qtbot.keyClicks(page.animal, "geese")
    assert page.lesson.state.animal == "geese"
    hands.click(start)
    hands.drag(start, end)
    square()
    assert page.lesson.state.length_cm == approx(100 * PIXEL_M * LENGTH_PIXELS, rel=0.05)
    offered = saved("points", "offered")
    assert offered and all(offered) and saved("areas", "complete") == [False]

    qtbot.keyClicks(page.classes.entry, "adult, chick\r")
    hands.press("2")
    hands.click(page.marks.inside[0].point)
    hands.click(QPoint(5, 5))
    assert saved("points", "class") == ["chick"] + [None] * (len(offered) - 1)
    hands.press("E")
    assert (saved("areas", "complete")[0], saved("areas", "corrections")[0]) == (True, len(offered))
    square()
    hands.press("U")
    assert len(page.marks.inside) == len(offered) and not saved("areas", "complete")[0]
    hands.press("Return", "L")
    assert "needs training added" in page.remarks.text() and not page.setup_button.isHidden()

    page.press("stop")
    assert (panel.form.model.current(), panel.form.length.isHidden()) == ("animals", False)
    panel.teach()
    assert panel.page.tally.text().endswith("Squares done: 1.") and panel.page.classes.current() == "chick"


def test_the_labels_of_0_1_0_open_at_their_unfinished_area(panel, tmp_path):
    (path := tmp_path / "results" / "meadow_labels.gpkg").parent.mkdir()
    write_vector(path, on_map(shapely.points([(20, 20)])), layer="points", geometry_type="Point", **{"class": ["pup"]})
    areas = [box(50, 50, 90, 90), box(10, 10, 40, 40)]
    write_vector(path, areas, layer="areas", geometry_type="MultiPolygon", complete=[True, False], split=["val", ""])
    panel.teach()
    panel.page.own_model_button.click()
    assert (panel.page.tally.text(), panel.page.classes.current()) == ("1 here. Squares done: 1.", "pup")
    panel.page.press("next")
    assert read_table(path, "areas")["complete"].tolist() == [True, True] and panel.page.lesson.model == "penguins"


def test_labels_stay_with_their_imagery_when_another_year_has_its_name_or_it_is_renamed(panel, desktop, tmp_path):
    def teach_on(path):
        panel.form.mosaic.setLayer(desktop.open(QgsRasterLayer(str(path), "meadow")))
        panel.sessions.teach(panel.form, [])
        labels, remarks = panel.page.labels, panel.page.remarks.text()
        areas = len(labels.areas())
        labels.add_square(QgsGeometry.fromRect(panel.form.mosaic.currentLayer().extent()), [], 0)
        panel.page.press("stop")
        return labels.path.name, areas, remarks

    (later := tmp_path / "next year" / "meadow.tif").parent.mkdir()
    write_flock(later, 500, 400, seed=1)
    assert teach_on(tmp_path / "meadow.tif") == ("meadow_labels.gpkg", 0, "")
    name, areas, remarks = teach_on(later)
    assert (name, areas) == ("meadow_2_labels.gpkg", 0) and "labels of other imagery" in remarks
    assert teach_on(later)[:2] == ("meadow_2_labels.gpkg", 1)
    assert teach_on(shutil.copy(tmp_path / "meadow.tif", tmp_path / "renamed.tif")) == ("meadow_labels.gpkg", 1, "")


def test_the_general_model_asks_for_a_length_which_a_drag_gives(panel, desktop, qtbot):
    assert panel.form.length.isHidden()
    panel.form.model.choose("animals")
    panel.count()
    qtbot.waitUntil(lambda: not panel.job.busy)
    assert "Enter the animal length" in panel.problem.text()
    panel.form.length.ruler.click()
    Hands(desktop.canvas, CRS).drag(*panel.ends)
    assert panel.form.length.box.value() == approx(100 * PIXEL_M * LENGTH_PIXELS, rel=0.05)
    assert not isinstance(desktop.canvas.mapTool(), MarkTool)


def test_import_labels_in_the_toolbox(mosaic, process, tmp_path):
    (tmp_path / "p.csv").write_text("X;Y;Class\n10,5;20;pup\n")
    outputs = process("importlabels", LABEL_FILE=str(tmp_path / "p.csv"), INPUTS=[str(mosaic)])
    assert read_table(outputs["OUTPUT"], "labels")["geometry"][0].equals_exact(on_map(shapely.Point(10.5, 20)), 1e-4)
    assert outputs["CONTACT_SHEET"].endswith("_contact_sheet.png")
    (tmp_path / "p.csv").write_text("x,y,w,h\n10,20,6,6\n")
    outputs = process("importlabels", LABEL_FILE=str(tmp_path / "p.csv"), INPUTS=[str(mosaic)], BOX_ORIGIN=1)
    assert read_table(outputs["OUTPUT"], "labels")["geometry"][0].equals_exact(on_map(shapely.Point(13, 23)), 1e-4)
