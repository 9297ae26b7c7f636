"""A count's layers on the map, in one group, over the mosaic that it is of."""

from __future__ import annotations

from pathlib import Path, PureWindowsPath

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsLayerTreeGroup,
    QgsLayerTreeLayer,
    QgsMapLayer,
    QgsPointXY,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
    QgsVectorLayerSimpleLabeling,
)
from qgis.PyQt import sip

from ...core.results.schema import is_counted_imagery
from ..common import is_correctable, path_of, tr
from ..counts import Counts, SeasonCounts
from ..ground import metres_per_unit
from .flight import add_flight, is_footprints

# The property by which a group of ours is known, also in a project that is opened again.
_RESULT = "colonycount/result"
_OLD_LABEL = (
    "CASE WHEN abundance IS NULL THEN 'not surveyed' ELSE if(is_minimum, '≥ ', '') || format_number(abundance, 0) END"
)
_ROUGH_LABEL = (
    "if(abundance IS NULL, 'not surveyed', "
    "format_number(round(abundance, min(1 - floor(log10(max(abundance, 1))), 0)), 0) || char(10) || 'unchecked')"
)
_COLOURS = 3
_SCREEN_PIXEL_M = 0.0254 / 96
# Screen pixels for each of the model's at which dots take the density's place. Closer in, the density would hide
# animals that can be seen; further out, their dots would, unless they stand far apart.
_DOTS_FROM, _SCATTERED_DOTS_FROM = 1.8, 0.4


def is_result(layer: QgsMapLayer) -> bool:
    """Say whether a layer is one of ours, and so not something to count."""
    if isinstance(layer, QgsRasterLayer):
        return layer.isValid() and str(layer.bandName(1)).endswith(": abundance")
    if not isinstance(layer, QgsVectorLayer):
        return False
    if is_footprints(layer):
        return True
    return {"coverage_pct", "is_minimum"} <= set(layer.fields().names()) or is_correctable(layer)


def layers_of(counts: Counts | SeasonCounts) -> dict[str, QgsMapLayer]:
    """Return the layers of a file that are in the project, by their names in the file."""
    sources = (
        (layer, *layer.source().partition("|layername=")) for layer in QgsProject.instance().mapLayers().values()
    )
    return {name: layer for layer, file, _, name in sources if name and Path(file) == counts.path}


def reload_result(counts: Counts | SeasonCounts) -> None:
    """Have the map show what has just been changed in a file."""
    for name, layer in layers_of(counts).items():
        layer.reload()
        if name in ("zones", "subcolonies", "surveys"):
            renew_labels(layer)
        layer.triggerRepaint()


def renew_labels(layer: QgsVectorLayer) -> None:
    """Put the best figure in 0.1.0's labels. Until the engine has added its fields, that is the model's."""
    if layer.labeling() is None or layer.labeling().settings().fieldName not in (_OLD_LABEL, _ROUGH_LABEL):
        return
    stored = QgsVectorLayer(layer.source())
    if stored.labeling() is not None:
        labels = stored.labeling().settings()
        labels.fieldName = _ROUGH_LABEL if labels.fieldName == _OLD_LABEL else labels.fieldName
        layer.updateFields()
        layer.setLabeling(QgsVectorLayerSimpleLabeling(labels))
    sip.delete(stored)


def shown_result() -> Path | None:
    """Return the GeoPackage of the uppermost result that is switched on."""
    for group in _groups():
        # From below, since a season's dots are in its flights' files.
        for node in reversed(group.findLayers()) if group.isVisible() else ():
            if isinstance(layer := node.layer(), QgsVectorLayer) and is_result(layer):
                return path_of(layer)
    return None


def results_over(place: QgsPointXY, crs: QgsCoordinateReferenceSystem) -> list[QgsLayerTreeGroup]:
    """Return the results that are switched on and may cover a place. Those in another CRS are taken to."""
    shown = ((group, _outlines_in(group)) for group in _groups() if group.itemVisibilityChecked())
    return [
        group
        for group, ground in shown
        if ground is not None and (ground.crs() != crs or ground.extent().contains(place))
    ]


def add_result(counts: Counts | SeasonCounts) -> None:
    """Put a result on the map with its stored styles, and switch off earlier ones of the same ground."""
    project, present = QgsProject.instance(), layers_of(counts)
    ids = {layer.id() for layer in present.values()}
    group = next((group for group in _groups() if ids & set(group.findLayerIds())), None)
    if group is None and ("tiles" in present or "surveys" in present):
        return
    layers = _open_layers(counts, only_new=group is not None)
    if group is None:
        if isinstance(counts, Counts) and counts.record.photographs:
            add_flight(counts.path.parent, Path(counts.record.input))
        _uncover([mosaic for mosaic in map(find_mosaic, _mapped_parts(counts)) if mosaic is not None])
        group = project.layerTreeRoot().insertGroup(
            0, tr("Count of {}").format(counts.path.stem.removesuffix("_counts"))
        )
        group.setCustomProperty(_RESULT, True)
    has_dots = isinstance(counts, Counts) and counts.record.has_points
    # A season's surveys and zones would label the same ground twice.
    shown = ("animals", "reviewed", *(["zones"] if counts.record.zones else ["subcolonies", "surveys"]))
    layers = {name: layer for name, layer in layers.items() if layer.isValid() and name not in present}
    # All at once, because QGIS goes through the whole project after each addition, and a season has hundreds.
    project.addMapLayers(list(layers.values()), False)
    nodes = list(map(QgsLayerTreeLayer, layers.values()))
    for (name, layer), node in zip(layers.items(), nodes):
        # A density that cannot give way to the dots would cover the animals.
        is_density = isinstance(layer, QgsRasterLayer)
        is_on = name.partition(" ")[0] in shown or (is_density and (layer.hasScaleBasedVisibility() or not has_dots))
        node.setItemVisibilityChecked(is_on)
        node.setExpanded(is_on and (isinstance(counts, Counts) or name in shown))
    group.insertChildNodes(0, nodes)
    for other in _groups():
        if other is group or _overlap(other, group):
            other.setItemVisibilityChecked(other is group)
            other.setExpanded(other is group)


def find_mosaic(counts: Counts) -> QgsRasterLayer | None:
    """Return the layer of a count's mosaic, which is added to the project if it is not there."""
    project, source = QgsProject.instance(), Path(counts.record.input)
    rasters = [one for one in project.mapLayers().values() if isinstance(one, QgsRasterLayer)]
    if is_counted_imagery(counts.record, source):
        if found := [layer for layer in rasters if source.name in layer.source() and Path(layer.source()) == source]:
            return found[0]
        if source.is_file() and (layer := QgsRasterLayer(str(source), source.stem)).isValid():
            project.layerTreeRoot().addLayer(project.addMapLayer(layer, False))
            return layer
    # It has been moved or replaced. Plots that were counted on another year's mosaic would give a wrong total.
    mosaics = [layer for layer in rasters if not is_result(layer)]
    if counts.record.input_sample:
        return next((layer for layer in mosaics if is_mosaic_of(counts, layer)), None)
    # A count by 0.1.0 has only the name to go by.
    stem = PureWindowsPath(counts.record.input).stem
    named = {layer.source(): layer for layer in mosaics if stem in (layer.name(), Path(layer.source()).stem)}
    return named.popitem()[1] if len(named) == 1 else None


def is_mosaic_of(counts: Counts, layer: QgsRasterLayer) -> bool:
    """Say whether a layer shows the file that was counted, or a copy of it."""
    return is_counted_imagery(counts.record, Path(layer.source()))


def take_crs_of_imagery() -> None:
    """Give the project the CRS of its rasters, if they have only one."""
    project = QgsProject.instance()
    systems = [layer.crs() for layer in project.mapLayers().values() if isinstance(layer, QgsRasterLayer)]
    if systems and systems[0].isValid() and all(crs == systems[0] for crs in systems):
        project.setCrs(systems[0])


def _open_layers(counts: Counts | SeasonCounts, only_new: bool) -> dict[str, QgsMapLayer]:
    """Open a result's layers, uppermost first; or with `only_new`, those that it may have gained since the count."""
    if isinstance(counts, SeasonCounts):
        return {} if only_new else _season_layers(counts)
    titles = {"reviewed": tr("Reviewed")}
    titles |= {} if only_new else {"zones": tr("Zones"), "subcolonies": tr("Sub-colonies"), "tiles": tr("Tiles")}
    layers: dict[str, QgsMapLayer] = {name: QgsVectorLayer(counts.uri(name), title) for name, title in titles.items()}
    density = _density_layer(counts, tr("Density"))
    layers = {"animals": _dots_layer(counts, tr("Animals"), density)} | layers
    return layers if only_new else layers | {"density": density}


def _season_layers(season: SeasonCounts) -> dict[str, QgsMapLayer]:
    """Open a season's polygons, and the dots and density of each site's latest surveys."""
    titles = {"zones": tr("Zones"), "surveys": tr("Surveys")}
    polygons = {name: QgsVectorLayer(season.uri(name), title) for name, title in titles.items()}
    dots, densities = {}, {}
    for part in _mapped_parts(season):
        flight = part.path.stem.removesuffix("_counts")
        densities[f"density {part.path}"] = density = _density_layer(part, tr("Density of {}").format(flight))
        if part.record.has_points:
            dots[f"animals {part.path}"] = _dots_layer(part, tr("Animals of {}").format(flight), density)
    return dots | polygons | densities


def _mapped_parts(counts: Counts | SeasonCounts) -> list[Counts]:
    """Return the counts whose imagery and density the map shows: of a season, each site's latest."""
    if isinstance(counts, Counts):
        return [counts]
    surveys = {(row.site, row.date): row for row in counts.latest_surveys()}
    return [part for row in surveys.values() for part in counts.parts_of(row)]


def _density_layer(counts: Counts, title: str) -> QgsRasterLayer:
    """Open a density that gives way as one zooms in. The map's scale means nothing for an image with no CRS."""
    density = QgsRasterLayer(str(counts.density_path), title)
    if density.isValid() and metres_per_unit(density):
        is_scattered = counts.record.has_points and counts.record.scattered > counts.record.abundance / 2
        scale = counts.record.model_pixel_m / _SCREEN_PIXEL_M / (_SCATTERED_DOTS_FROM if is_scattered else _DOTS_FROM)
        density.setScaleBasedVisibility(True)
        density.setMinimumScale(0)
        density.setMaximumScale(scale)
    return density


def _dots_layer(counts: Counts, title: str, density: QgsRasterLayer) -> QgsVectorLayer:
    """Open dots that appear as the density gives way."""
    dots = QgsVectorLayer(counts.uri("animals"), title)
    dots.setScaleBasedVisibility(density.hasScaleBasedVisibility())
    dots.setMinimumScale(density.maximumScale())
    return dots


def _uncover(mosaics: list[QgsRasterLayer]) -> None:
    """Switch on a result's mosaics, and off any picture that hides them, or it would lie on another year's animals."""
    above: list[QgsLayerTreeLayer] = []
    for node in QgsProject.instance().layerTreeRoot().findLayers():
        layer = node.layer()
        if layer in mosaics:
            node.setItemVisibilityChecked(True)
            for other in above:
                if other.layer().crs() == layer.crs() and other.layer().extent().contains(layer.extent().center()):
                    other.setItemVisibilityChecked(False)
        elif isinstance(layer, QgsRasterLayer) and layer.bandCount() >= _COLOURS and not is_result(layer):
            above.append(node)


def _groups() -> list[QgsLayerTreeGroup]:
    return [group for group in QgsProject.instance().layerTreeRoot().findGroups(True) if group.customProperty(_RESULT)]


def _outlines_in(group: QgsLayerTreeGroup) -> QgsVectorLayer | None:
    """Return the layer that covers all of a result's ground: its tiles, or a season's surveys."""
    layers = (node.layer() for node in reversed(group.findLayers()))
    return next((layer for layer in layers if isinstance(layer, QgsVectorLayer)), None)


def _overlap(one: QgsLayerTreeGroup, other: QgsLayerTreeGroup) -> bool:
    """Say whether two results may lie on each other. Those in different CRSs are taken to."""
    first, second = (_outlines_in(group) for group in (one, other))
    if first is None or second is None:
        return False
    return bool(first.crs() != second.crs() or first.extent().intersects(second.extent()))
