"""Putting a count's layers on the map, in one group."""

from pathlib import Path

from qgis.core import QgsMapLayer, QgsProject, QgsRasterLayer, QgsVectorLayer

from ..common import tr

_RESULT = "colonycount/result"


def is_result(layer: QgsMapLayer) -> bool:
    """Say whether a layer is one of ours, and so not something to count."""
    return bool(layer.customProperty(_RESULT))


def add_result(density_path: str, counts_path: str) -> dict[str, QgsMapLayer]:
    """Add the layers that the files hold, with their stored styles, and return them by their names in the files."""
    titles = {"animals": tr("Animals"), "zones": tr("Zones"), "tiles": tr("Tiles")}
    layers = {name: QgsVectorLayer(f"{counts_path}|layername={name}", title) for name, title in titles.items()}
    layers = {name: layer for name, layer in layers.items() if layer.isValid()}
    layers["density"] = QgsRasterLayer(density_path, tr("Density"))
    project = QgsProject.instance()
    group = project.layerTreeRoot().insertGroup(
        0, tr("Count of {}").format(Path(counts_path).stem.removesuffix("_counts"))
    )
    for name, layer in layers.items():
        layer.setCustomProperty(_RESULT, name)
        project.addMapLayer(layer, False)
        node = group.addLayer(layer)
        node.setItemVisibilityChecked(name != "tiles")
        node.setExpanded(name in ("zones", "density"))
    return layers
