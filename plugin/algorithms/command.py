"""Turning an algorithm's parameters, which may be anything QGIS can show, into the engine's arguments."""

import re
import tempfile
from pathlib import Path
from typing import Any

from qgis.core import (
    NULL,
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsFeatureRequest,
    QgsFields,
    QgsGeometry,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSource,
    QgsProcessingFeedback,
    QgsProcessingUtils,
    QgsRasterBlockFeedback,
    QgsRasterFileWriter,
    QgsRasterLayer,
    QgsRasterPipe,
)
from qgis.PyQt.QtCore import Qt

from ..common import tr
from ..engine.interpreters import Support
from ..engine.launcher import Outcome, require_engine, run_command
from ..geopackage import write_features

# Only the GDAL that ships with QGIS has these vendors' decoders.
_QGIS_ONLY = (".ecw", ".sid")


class Command:
    """One command for the engine, built up from parameters. Its temporary copies last until `run` returns."""

    def __init__(
        self,
        algorithm: QgsProcessingAlgorithm,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback,
        support: Support = Support.COUNTING,
    ) -> None:
        self._python = require_engine(support)
        self._algorithm, self._parameters, self._context, self._feedback = algorithm, parameters, context, feedback
        self._scratch = tempfile.TemporaryDirectory(dir=QgsProcessingUtils.tempFolder())
        self._arguments: list[str] = []
        self._names: dict[str, str] = {}

    def value(self, reader: str, name: str) -> Any:
        """Return a parameter through `parameterAs<reader>`."""
        return getattr(self._algorithm, f"parameterAs{reader}")(self._parameters, name, self._context)

    def path(self, reader: str, name: str) -> Path:
        """Return a file or folder parameter as an absolute path, because the engine runs in another folder."""
        return Path(self.value(reader, name)).absolute()

    def add(self, option: str, value: object = True) -> None:
        """Add `--option=value`, or the bare flag for True. Nothing is added for an empty value."""
        if value:
            self._arguments.append(option if value is True else f"{option}={value}")

    def add_number(self, option: str, reader: str, name: str) -> None:
        """Add an optional number, which may be zero."""
        if self._parameters.get(name) not in (None, "", NULL):
            self.add(option, str(self.value(reader, name)))

    def add_files(self, paths: list[Path]) -> None:
        """Add files as arguments."""
        self._arguments += [str(path.absolute()) for path in paths]

    def add_model(self, option: str = "--model") -> None:
        """Add the MODEL parameter, which is a shipped model's name or a file."""
        model = self.value("String", "MODEL")
        self.add(option, Path(model).absolute() if model and Path(model).is_file() else model)

    def add_pixel_size(self) -> None:
        """Add the PIXEL_SIZE parameter, in centimetres."""
        centimetres = self.value("Double", "PIXEL_SIZE")
        self.add("--pixel-size", centimetres and f"{centimetres:f}cm")

    def add_mosaic(self, layer: QgsRasterLayer | None) -> None:
        """Add a raster layer's file, converted if only QGIS can read it."""
        if layer is None or not layer.isValid():
            raise QgsProcessingException(tr("The mosaic cannot be opened. Choose a raster layer or an image file."))
        if layer.providerType() != "gdal":
            raise QgsProcessingException(
                tr(
                    "{} is a web map or a computed layer. Counting needs the survey's own colour mosaic, as a file."
                ).format(layer.name())
            )
        path = Path(layer.source())
        self.add_files([path if path.is_file() and path.suffix.lower() not in _QGIS_ONLY else self._as_geotiff(layer)])

    def add_crs(self, layer: QgsRasterLayer) -> None:
        """Add the layer's CRS, if the user set it inside QGIS."""
        if layer.crs().isValid() and layer.crs() != layer.dataProvider().crs():
            self.add("--crs", layer.crs().toWkt(QgsCoordinateReferenceSystem.WktVariant.WKT2_2019))

    def add_features(self, option: str, name: str) -> None:
        """Add a vector parameter as QGIS sees it: with its filter, selection and unsaved edits."""
        source = self.value("Source", name)
        if source is None:
            if self._parameters.get(name):
                raise QgsProcessingException(self._algorithm.invalidSourceError(self._parameters, name))
            return
        ordered = ordered_features(source)
        self.add(option, self._as_geopackage(source.sourceName() or name, source.fields(), source.sourceCrs(), ordered))

    def add_extent(self, option: str, name: str) -> None:
        """Add an extent parameter as a polygon."""
        if self._parameters.get(name):
            feature = QgsFeature()
            feature.setGeometry(QgsGeometry.fromRect(self.value("Extent", name)))
            self.add(
                option, self._as_geopackage(tr("the extent"), QgsFields(), self.value("ExtentCrs", name), [feature])
            )

    def run(self, *command: str) -> Outcome:
        """Run the engine."""
        with self._scratch:
            return run_command(self._python, [*command, *self._arguments], self._feedback, self._names)

    def _scratch_file(self, name: str, suffix: str) -> Path:
        path = Path(tempfile.mkdtemp(dir=self._scratch.name)) / (file_stem(name) + suffix)
        self._names[str(path)] = name
        return path

    def _as_geopackage(
        self, name: str, fields: QgsFields, crs: QgsCoordinateReferenceSystem, features: list[QgsFeature]
    ) -> Path:
        path = self._scratch_file(name, ".gpkg")
        # The user's own `fid` or `geom` must stay ordinary fields, duplicates and all.
        options = ["FID=colonycount_row", "GEOMETRY_NAME=colonycount_shape", "SPATIAL_INDEX=NO"]
        try:
            write_features(
                path, "features", fields, Qgis.WkbType.Unknown, crs, features, self._context.transformContext(), options
            )
        except OSError as error:
            raise QgsProcessingException(tr("{} cannot be copied for the engine: {}").format(name, error)) from error
        return path

    def _as_geotiff(self, layer: QgsRasterLayer) -> Path:
        self._feedback.pushInfo(tr("Converting {} for the engine").format(layer.name()))
        path, pipe, progress = self._scratch_file(layer.name(), ".tif"), QgsRasterPipe(), QgsRasterBlockFeedback()
        self._feedback.canceled.connect(progress.cancel, Qt.ConnectionType.DirectConnection)
        pipe.set(layer.dataProvider().clone())
        writer = QgsRasterFileWriter(str(path))
        # QGIS 3.44 renamed this method.
        set_options = getattr(writer, "setCreationOptions", None) or writer.setCreateOptions
        set_options(["TILED=YES", "COMPRESS=DEFLATE", "ZLEVEL=1", "BIGTIFF=IF_SAFER"])
        error = writer.writeRaster(
            pipe, layer.width(), layer.height(), layer.extent(), layer.crs(), self._context.transformContext(), progress
        )
        if error != Qgis.RasterFileWriterResult.Success or progress.errors():
            raise QgsProcessingException(tr("{} cannot be converted. Export it as a GeoTIFF.").format(layer.name()))
        return path


def ordered_features(source: QgsProcessingFeatureSource) -> list[QgsFeature]:
    """Return a source's features in the order of its table."""
    # The engine repairs invalid polygons; Processing would stop at them, or drop them.
    features = source.getFeatures(QgsFeatureRequest(), QgsProcessingFeatureSource.Flag.FlagSkipGeometryValidityChecks)
    # A selection arrives in no order, and features that are not yet saved count down from -1.
    return sorted(features, key=lambda feature: (feature.id() < 0, abs(feature.id())))


def file_stem(name: str) -> str:
    """Return a layer's name without the characters that some file system refuses."""
    return re.sub(r'[<>:"/\\|?*\x00-\x1f]', "_", name).strip(" .")[:100] or "layer"
