"""Making a print layout, and keeping its figures the same as the panel's."""

from __future__ import annotations

from itertools import count

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsGeometry,
    QgsLayoutItemMap,
    QgsLayoutItemPage,
    QgsMapLayer,
    QgsPointXY,
    QgsPrintLayout,
    QgsProject,
    QgsRasterBlock,
    QgsRasterLayer,
    QgsRectangle,
)

from ...common import path_of, tr
from ...counts import Counts, SeasonCounts
from ..layers import find_mosaic
from .items import Page, add_coordinates, set_rows, set_text
from .map_layers import density_layers, drop_unused_layers, outline_layer
from .sheets import Sheet, sheets_of

# The properties by which a map knows its sheet, and the number in the names of that page's items.
_SHEET, _NUMBER = "colonycount/sheet", "colonycount/number"
# Along each side of a raster, to find its surveyed ground.
_SAMPLES = 150
# On A4, landscape.
_TITLE, _FIGURES, _MAP = (16, 9, 271, 9), (16, 19, 271, 6), (16, 27, 190, 158)
_LEGEND, _NORTH, _SCALE = (211, 25, 55, 52), (275, 27, 12, 14), (210, 79, 62, 9)
_TABLE, _NOTES = (211, 91, 77, 98), (16, 191, 271, 14)


def make_layout(counts: Counts | SeasonCounts) -> QgsPrintLayout:
    """Add a new layout to the project, with a page for a count, or for the latest surveys of each site.

    Raises:
        ValueError: A file is missing. The message is for the user.
    """
    project, sheets = QgsProject.instance(), sheets_of(counts)
    if not sheets:
        raise ValueError(tr("The counts of the season's flights were not found. Count the survey again."))
    drop_unused_layers()
    layout, manager = QgsPrintLayout(project), project.layoutManager()
    title = tr("Map of {}").format(counts.path.stem.removesuffix("_counts"))
    names = (title if number == 1 else f"{title} {number}" for number in count(1))
    layout.setName(next(name for name in names if manager.layoutByName(name) is None))
    for index, sheet in enumerate(sheets):
        paper = QgsLayoutItemPage(layout)
        paper.setPageSize("A4", QgsLayoutItemPage.Orientation.Landscape)
        layout.pageCollection().addPage(paper)
        _lay_out(layout, index, counts, sheet)
        _write_figures(layout, index + 1, sheet)
    manager.addLayout(layout)
    return layout


def update_layouts(counts: Counts | SeasonCounts) -> None:
    """Put a result's newest figures into the layouts that were made of it."""
    layouts = QgsProject.instance().layoutManager().printLayouts()
    maps = [item for layout in layouts for item in layout.items() if isinstance(item, QgsLayoutItemMap)]
    own = [item for item in maps if item.customProperty(_SHEET) and any(_is_of(one, counts) for one in item.layers())]
    sheets = {sheet.title: sheet for sheet in sheets_of(counts, only_latest=False)} if own else {}
    for item in own:
        if sheet := sheets.get(item.customProperty(_SHEET)):
            _write_figures(item.layout(), int(item.customProperty(_NUMBER)), sheet)


def _is_of(layer: QgsMapLayer, counts: Counts | SeasonCounts) -> bool:
    return path_of(layer) == counts.path


def _lay_out(layout: QgsPrintLayout, index: int, counts: Counts | SeasonCounts, sheet: Sheet) -> None:
    page, densities, outlines = Page(layout, index), density_layers(sheet), outline_layer(counts, sheet)
    mosaics = [mosaic for mosaic in map(find_mosaic, sheet.parts) if mosaic is not None]
    map_item = page.add(QgsLayoutItemMap(layout), "Map", _MAP)
    map_item.setCustomProperty(_SHEET, sheet.title)
    map_item.setCustomProperty(_NUMBER, index + 1)
    map_item.setLayers([outlines, *densities, *mosaics])
    map_item.setKeepLayerSet(True)
    is_on_earth = densities[0].crs().isValid()
    if is_on_earth:
        map_item.setCrs(_north_up_crs(densities[0]))
    map_item.zoomToExtent(_surveyed_extent(densities, map_item.crs()))
    density_title = tr("Density of {}").format(sheet.parts[0].model_unit)
    page.add_legend(_LEGEND, map_item, {density_title: densities[0], outlines.name(): outlines})
    if is_on_earth:
        add_coordinates(map_item)
        page.add_north_arrow(_NORTH, map_item)
    units = mosaics[0].rasterUnitsPerPixelX() if mosaics else 1
    page.add_scale_bar(_SCALE, map_item, None if is_on_earth else units / sheet.parts[0].record.input_pixel_m)
    set_text(page.add_label("Title", _TITLE, 18, bold=True), sheet.title)
    page.add_label("Figures", _FIGURES, 11)
    page.add_table(_TABLE)
    page.add_label("Credits", _NOTES, 7)


def _write_figures(layout: QgsPrintLayout, number: int, sheet: Sheet) -> None:
    """Fill in those of a page's items that the user has not deleted or renamed."""
    for name, text in (("Figures", sheet.figures()), ("Credits", sheet.notes())):
        if (label := layout.itemById(f"{name} {number}")) is not None:
            set_text(label, text)
    if (frame := layout.itemById(f"Table {number}")) is not None:
        set_rows(frame.multiFrame(), sheet.table())


def _north_up_crs(layer: QgsMapLayer) -> QgsCoordinateReferenceSystem:
    """Return a CRS in which the ground has its true shape and size, which that of the mosaic may not give it."""
    degrees = QgsCoordinateReferenceSystem("EPSG:4326")
    centre = QgsCoordinateTransform(layer.crs(), degrees, QgsProject.instance()).transform(layer.extent().center())
    return QgsCoordinateReferenceSystem.fromProj(
        f"+proj=laea +lat_0={centre.y():.4f} +lon_0={centre.x():.4f} +datum=WGS84 +units=m"
    )


def _surveyed_extent(densities: list[QgsRasterLayer], crs: QgsCoordinateReferenceSystem) -> QgsRectangle:
    """Return the box around the ground that has a count, which may be a small part of a raster that lies aslant."""
    extent = QgsRectangle()
    for layer in densities:
        box, transform = layer.extent(), QgsCoordinateTransform(layer.crs(), crs, QgsProject.instance())
        block = layer.dataProvider().block(1, box, _SAMPLES, _SAMPLES)
        across, down = box.width() / _SAMPLES, box.height() / _SAMPLES
        places = [
            QgsPointXY(box.xMinimum() + (column + 0.5) * across, box.yMaximum() - (row + 0.5) * down)
            for row in range(_SAMPLES)
            for column in _outermost(block, row)
        ]
        # Ground that is narrower than the samples are apart may be missed.
        ground = QgsGeometry.fromMultiPointXY(places).convexHull() if places else QgsGeometry.fromRect(box)
        ground = ground.buffer(max(across, down), 1)
        ground.transform(transform)
        extent.combineExtentWith(ground.boundingBox())
    return extent


def _outermost(block: QgsRasterBlock, row: int) -> list[int]:
    """Return the first and the last column of a row that have a value, if any has."""
    columns = range(block.width())
    first = next((column for column in columns if not block.isNoData(row, column)), None)
    if first is None:
        return []
    return [first, next(column for column in reversed(columns) if not block.isNoData(row, column))]
