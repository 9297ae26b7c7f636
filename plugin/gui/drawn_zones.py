"""The layer of zones that a person draws on the map."""

from __future__ import annotations

from pathlib import Path

from qgis.core import (
    Qgis,
    QgsDefaultValue,
    QgsFillSymbol,
    QgsPalLayerSettings,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
    QgsVectorLayerSimpleLabeling,
)
from qgis.PyQt.QtCore import QTimer

from ..common import tr
from ..geopackage import add_layer


def drawn_zones(path: Path, mosaic: QgsRasterLayer) -> QgsVectorLayer:
    """Return a layer of zones on the map, which is made if there is none. It names and saves each as it is drawn.

    Raises:
        OSError: It cannot be made.
    """
    project, source = QgsProject.instance(), f"{path}|layername=zones"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        add_layer(path, "zones", Qgis.WkbType.MultiPolygon, "field=name:string", mosaic.crs())
    layer = next((layer for layer in project.mapLayers().values() if layer.source() == source), None)
    if layer is None:
        if not (layer := QgsVectorLayer(source, tr("Drawn zones"))).isValid():
            raise OSError(tr("{} has no layer of zones. Move it, or save in another folder.").format(path))
        _outline_and_name(layer)
        project.layerTreeRoot().insertLayer(0, project.addMapLayer(layer, False))
    if layer.findChild(QTimer, "colonycount_save") is None:
        # The digitising tool must finish its command before the edit is saved.
        timer = QTimer(layer, objectName="colonycount_save", singleShot=True)
        timer.timeout.connect(lambda: layer.isModified() and layer.commitChanges(False))
        layer.editCommandEnded.connect(timer.start)
    return layer


def _outline_and_name(layer: QgsVectorLayer) -> None:
    layer.renderer().setSymbol(
        QgsFillSymbol.createSimple({"style": "no", "color_border": "#38b6ff", "width_border": "0.6"})
    )
    number = "coalesce(maximum($id), 0) + 1"
    layer.setDefaultValueDefinition(layer.fields().indexOf("name"), QgsDefaultValue(f"'{tr('Zone')} ' || ({number})"))
    labels = QgsPalLayerSettings()
    labels.fieldName, labels.placement = "name", Qgis.LabelPlacement.Line
    text = labels.format()
    text.buffer().setEnabled(True)
    labels.setFormat(text)
    layer.setLabeling(QgsVectorLayerSimpleLabeling(labels))
    layer.setLabelsEnabled(True)
    form = layer.editFormConfig()
    form.setSuppress(type(form).FeatureFormSuppress.SuppressOn)
    layer.setEditFormConfig(form)
