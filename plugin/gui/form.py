"""The panel's form: what to count, with which model, and where the results go."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsMapLayer,
    QgsProcessingFeatureSourceDefinition,
    QgsProject,
    QgsRasterLayer,
    QgsReferencedRectangle,
    QgsVectorLayer,
)
from qgis.gui import QgisInterface, QgsMapLayerComboBox
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QCheckBox, QComboBox, QFormLayout, QLabel, QWidget

from ..algorithms.command import file_stem
from ..common import Setting, default_folder, results_folder, tr
from ..ground import pixel_metres
from ..models import needs_length
from .drawn_zones import drawn_zones
from .layers import is_result
from .length_field import LengthField
from .model_chooser import ModelChooser
from .widgets import centimetre_box, folder_chooser, number, plain_label, row, show_text, tool_button


class Form(QWidget):
    """Follows the active layer, so that the usual count needs no choice at all."""

    flight_wanted = pyqtSignal()

    def __init__(self, iface: QgisInterface) -> None:
        super().__init__()
        self._iface = iface
        self._result_ids: set[str] = set()
        self.mosaic = _layer_box(Qgis.LayerFilter.RasterLayer)
        self.zones = _layer_box(Qgis.LayerFilter.PolygonLayer | Qgis.LayerFilter.LineLayer, tr("None"))
        self.exclude = _layer_box(Qgis.LayerFilter.PolygonLayer | Qgis.LayerFilter.LineLayer, tr("Nothing"))
        self.selected_only = QCheckBox(tr("Selected features only"))
        self.points = QCheckBox(tr("Mark each animal"))
        # Only a count that has dots can be corrected.
        self.points.setChecked(True)
        self.area = QComboBox()
        self.area.addItems([tr("Whole mosaic"), tr("Current view")])
        self.model = ModelChooser()
        self.pixel_note = plain_label()
        self.pixel_size = centimetre_box(tr(" cm a pixel"), tr("Enter the pixel size"))
        self.length = LengthField(iface.mapCanvas(), lambda: (self.mosaic.currentLayer(), self.pixel_size.value()))
        self._length_label = QLabel(tr("Animal length"))
        self.folder = folder_chooser(str(results_folder()))

        layout = QFormLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        self.flight_button = tool_button(
            "/mIconFolder.svg", tr("Count a folder of photographs"), self.flight_wanted.emit
        )
        layout.addRow(tr("Mosaic"), row(self.mosaic, self.flight_button))
        layout.addRow("", self.pixel_note)
        layout.addRow("", self.pixel_size)
        layout.addRow(
            tr("Zones"), row(self.zones, tool_button("/mActionCapturePolygon.svg", tr("Draw zones"), self.draw_zones))
        )
        layout.addRow("", self.selected_only)
        layout.addRow(tr("Exclude"), self.exclude)
        layout.addRow(tr("Count"), self.area)
        layout.addRow(tr("Model"), self.model)
        layout.addRow(self._length_label, self.length)
        layout.addRow("", self.points)
        layout.addRow(tr("Save in"), self.folder)

        self.mosaic.layerChanged.connect(self._mosaic_changed)
        self.model.changed.connect(self._describe_pixels)
        self.zones.layerChanged.connect(self._zones_changed)
        self._preset()
        iface.currentLayerChanged.connect(self._follow)
        QgsProject.instance().layersAdded.connect(self._hide_results)
        for box in (self.zones, self.exclude):
            box.model().rowsAboutToBeRemoved.connect(partial(_let_go, box))

    def shut_down(self) -> None:
        """Stop listening to QGIS."""
        self.length.shut_down()
        self._iface.currentLayerChanged.disconnect(self._follow)
        QgsProject.instance().layersAdded.disconnect(self._hide_results)

    def results_folder(self) -> Path:
        """Return where the results go."""
        return Path(self.folder.filePath() or default_folder())

    def output(self, ending: str) -> Path:
        """Return the path of one of the mosaic's files."""
        mosaic = self.mosaic.currentLayer()
        stem = file_stem(Path(mosaic.source()).stem if Path(mosaic.source()).suffix else mosaic.name())
        return self.results_folder() / f"{stem}_{ending}"

    def take_mosaic(self) -> dict[str, Any]:
        """Return INPUT, MODEL, ANIMAL_LENGTH and PIXEL_SIZE, and remember the model and the folder."""
        Setting.MODEL.set(self.model.current())
        if (folder := self.output("").parent) != default_folder() or Setting.OUTPUT_FOLDER.get():
            Setting.OUTPUT_FOLDER.set(str(folder))
        return {
            "INPUT": self.mosaic.currentLayer().id(),
            "MODEL": self.model.current(),
            "ANIMAL_LENGTH": self.length.box.value() or None,
            "PIXEL_SIZE": self.pixel_size.value() or None,
        }

    def take_parameters(self) -> dict[str, Any]:
        """Return the parameters of `colonycount:count`. The view and the selection apply to this run only."""
        zones, exclude = self.zones.currentLayer(), self.exclude.currentLayer()
        canvas = self._iface.mapCanvas()
        view = QgsReferencedRectangle(canvas.extent(), canvas.mapSettings().destinationCrs())
        parameters = self.take_mosaic() | {
            "ZONES": None
            if zones is None
            else QgsProcessingFeatureSourceDefinition(zones.id(), self.selected_only.isChecked()),
            "EXCLUDE": None if exclude is None else exclude.id(),
            "EXTENT": view if self.area.currentIndex() else None,
            "POINTS": self.points.isChecked(),
            "OUTPUT_DENSITY": str(self.output("density.tif")),
            "OUTPUT_COUNTS": str(self.output("counts.gpkg")),
        }
        self.area.setCurrentIndex(0)
        self.selected_only.setChecked(False)
        return parameters

    def draw_zones(self) -> None:
        """Draw zones with QGIS's own digitising tool, into a file beside the results."""
        if self.mosaic.currentLayer() is None:
            return
        try:
            layer = drawn_zones(self.output("zones.gpkg"), self.mosaic.currentLayer())
        except OSError as error:
            show_text(self.pixel_note, tr("Zones cannot be saved: {}").format(error))
            return
        self.zones.setLayer(layer)
        self._iface.setActiveLayer(layer)
        layer.startEditing()
        self._iface.actionAddFeature().trigger()

    def _preset(self) -> None:
        project = QgsProject.instance()
        self._hide_results(list(project.mapLayers().values()))
        shown = [layer for layer in project.layerTreeRoot().checkedLayers() if not is_result(layer)]
        self.mosaic.setLayer(next(filter(_is_colour, shown), self.mosaic.currentLayer()))
        polygons = list(filter(_is_polygons, shown))
        self.exclude.setCurrentIndex(0)
        self.zones.setCurrentIndex(0)
        if len(polygons) == 1:
            self.zones.setLayer(polygons[0])
        self._follow(self._iface.activeLayer())
        self._mosaic_changed()
        self._zones_changed()

    def _follow(self, layer: QgsMapLayer | None) -> None:
        if layer is None or is_result(layer):
            return
        if _is_colour(layer):
            self.mosaic.setLayer(layer)
        elif _is_polygons(layer) and layer is not self.exclude.currentLayer():
            self.zones.setLayer(layer)

    def _hide_results(self, added: list[QgsMapLayer]) -> None:
        if new := {layer.id() for layer in added if is_result(layer)}:
            self._result_ids |= new
            results = [layer for key, layer in QgsProject.instance().mapLayers().items() if key in self._result_ids]
            for box in (self.mosaic, self.zones, self.exclude):
                box.setExceptedLayerList(results)

    def _zones_changed(self) -> None:
        self.selected_only.setChecked(False)
        self.selected_only.setEnabled(self.zones.currentLayer() is not None)

    def _mosaic_changed(self) -> None:
        self.pixel_size.clear()
        self._describe_pixels()

    def _describe_pixels(self) -> None:
        mosaic, wanted = self.mosaic.currentLayer(), self.model.pixel_size_m()
        found = None if mosaic is None else pixel_metres(mosaic)
        self.pixel_size.setVisible(mosaic is not None and found is None and _is_mosaic(mosaic))
        for widget in (self.length, self._length_label):
            widget.setVisible(needs_length(self.model.current()))
        if mosaic is None:
            note = tr("Open a mosaic to count, or choose a folder of photographs.")
        elif not _is_mosaic(mosaic):
            note = tr("This is not a mosaic in a file.")
        elif found is None:
            note = tr("This image has no CRS, so its scale is unknown.")
        elif not wanted:
            note = ""
        else:
            note = tr("{} cm pixels; the model reads {} cm.").format(number(found * 100, 1), number(wanted * 100, 1))
            note += " " + tr("Coarser imagery hides animals.") if found > 1.05 * wanted else ""
        show_text(self.pixel_note, note)


def _layer_box(kind: Qgis.LayerFilter, empty: str = "") -> QgsMapLayerComboBox:
    box = QgsMapLayerComboBox()
    box.setFilters(kind)
    box.setAllowEmptyLayer(bool(empty), empty)
    box.setMinimumContentsLength(12)
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    return box


def _let_go(box: QgsMapLayerComboBox, parent: object, first: int, last: int) -> None:
    """Choose nothing when the chosen layer is removed. Qt would choose its neighbour, and exclude that ground."""
    if first <= box.currentIndex() <= last:
        box.setCurrentIndex(0)


def _is_mosaic(layer: QgsMapLayer) -> bool:
    return isinstance(layer, QgsRasterLayer) and layer.providerType() == "gdal"


def _is_colour(layer: QgsMapLayer) -> bool:
    """Tell what is surely a mosaic from a layer of one band, which may be thermal and may be an elevation model."""
    return _is_mosaic(layer) and layer.bandCount() >= 3


def _is_polygons(layer: QgsMapLayer) -> bool:
    return isinstance(layer, QgsVectorLayer) and layer.geometryType() == Qgis.GeometryType.Polygon
