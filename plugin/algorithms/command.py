"""Turning an algorithm's parameters, which may be anything QGIS can show, into the engine's arguments."""

import csv
import re
import tempfile
from pathlib import Path
from typing import Any

from qgis.core import (
    NULL,
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingUtils,
    QgsProviderRegistry,
    QgsRasterBlockFeedback,
    QgsRasterFileWriter,
    QgsRasterPipe,
)
from qgis.PyQt.QtCore import Qt

from ..common import tr
from ..engine.interpreters import Support
from ..engine.launcher import Outcome, require_engine, run_command
from ..geopackage import write_features
from ..models import needs_length
from .inputs import AlgorithmWithInputs, Features, Raster
from .watching import preview_arguments, watched

# Only the GDAL that ships with QGIS has these vendors' decoders.
_QGIS_ONLY = (".ecw", ".sid")


class Command:
    """One command for the engine, built up from parameters. Its temporary copies last until `run` returns."""

    def __init__(
        self,
        algorithm: AlgorithmWithInputs,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback,
        support: Support = Support.COUNTING,
    ) -> None:
        self._python = require_engine(support)
        self._algorithm, self._parameters, self._context, self._feedback = algorithm, parameters, context, feedback
        self.inputs = algorithm.inputs
        self._scratch = tempfile.TemporaryDirectory(dir=QgsProcessingUtils.tempFolder())
        self._arguments: list[str] = []
        self._names: dict[str, str] = {}

    def value(self, reader: str, name: str) -> Any:
        """Return a parameter through `parameterAs<reader>`. Layers are not to be read so, but from `inputs`."""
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
        """Add the MODEL parameter, which is a shipped model's name or a file, and ANIMAL_LENGTH where it is of use."""
        model, centimetres = self.value("String", "MODEL"), self.value("Double", "ANIMAL_LENGTH")
        self.add(option, Path(model).absolute() if model and Path(model).is_file() else model)
        is_training = option == "--from"
        if needs_length(model) and not centimetres and not is_training:
            raise QgsProcessingException(
                tr("The model {} must be told how long the animals are. Enter the animal length.").format(model)
            )
        if centimetres and (is_training or needs_length(model)):
            self.add("--animal-length", f"{centimetres:f}cm")

    def add_pixel_size(self) -> None:
        """Add the PIXEL_SIZE parameter, in centimetres."""
        centimetres = self.value("Double", "PIXEL_SIZE")
        self.add("--pixel-size", centimetres and f"{centimetres:f}cm")

    def add_rasters(self, name: str) -> list[Raster]:
        """Add the files of a parameter's raster layers, converted if only QGIS can read them, and return the layers."""
        for raster in self.inputs.rasters[name]:
            if not raster.provider:
                raise QgsProcessingException(tr("The mosaic cannot be opened. Choose a raster layer or an image file."))
            if raster.provider != "gdal":
                raise QgsProcessingException(
                    tr(
                        "{} is a web map or a computed layer. Counting needs the survey's own colour mosaic, as a file."
                    ).format(raster.name)
                )
            path = Path(raster.source)
            is_readable = path.is_file() and path.suffix.lower() not in _QGIS_ONLY
            self.add_files([path if is_readable else self._as_geotiff(raster)])
        return self.inputs.rasters[name]

    def add_crs(self, raster: Raster) -> None:
        """Add the layer's CRS, if the user set it inside QGIS."""
        if raster.crs_is_users:
            self.add("--crs", raster.crs.toWkt(QgsCoordinateReferenceSystem.WktVariant.WKT2_2019))

    def add_features(self, option: str, name: str) -> None:
        """Add a vector or extent parameter, as a GeoPackage."""
        if name in self.inputs.features:
            self.add(option, self._as_geopackage(self.inputs.features[name]))
        elif self._parameters.get(name):
            raise QgsProcessingException(self._algorithm.invalidSourceError(self._parameters, name))

    def add_table(self, option: str, name: str, lines: list[list[str]]) -> None:
        """Add a table that is made for the engine."""
        with (path := self._scratch_file(name, ".csv")).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, quoting=csv.QUOTE_ALL).writerows(lines)
        self.add(option, path)

    def ask(self, *arguments: str) -> Outcome:
        """Run another command of the engine, whose answer this one needs."""
        return run_command(self._python, arguments, self._feedback)

    def run(self, *command: str) -> Outcome:
        """Run the engine."""
        with self._scratch:
            return run_command(self._python, [*command, *self._arguments], self._feedback, self._names)

    def run_watched(self, command: str, mosaic: Raster) -> Outcome:
        """Run the engine, and show its work on the map as it goes."""
        preview = preview_arguments(mosaic.crs, self._context.transformContext())
        with self._scratch, watched(mosaic.crs) as send:
            return run_command(self._python, [command, *preview, *self._arguments], self._feedback, self._names, send)

    def _scratch_file(self, name: str, suffix: str) -> Path:
        path = Path(tempfile.mkdtemp(dir=self._scratch.name)) / (file_stem(name) + suffix)
        self._names[str(path)] = name
        return path

    def _as_geopackage(self, features: Features) -> Path:
        path, context = self._scratch_file(features.name, ".gpkg"), self._context.transformContext()
        # The user's own `fid` or `geom` must stay ordinary fields, duplicates and all.
        options = ["FID=colonycount_row", "GEOMETRY_NAME=colonycount_shape", "SPATIAL_INDEX=NO"]
        try:
            write_features(
                path, "features", features.fields, Qgis.WkbType.Unknown, features.crs, features.rows, context, options
            )
        except OSError as error:
            reason = tr("{} cannot be copied for the engine: {}").format(features.name, error)
            raise QgsProcessingException(reason) from error
        return path

    def _as_geotiff(self, raster: Raster) -> Path:
        self._feedback.pushInfo(tr("Converting {} for the engine").format(raster.name))
        path, pipe, progress = self._scratch_file(raster.name, ".tif"), QgsRasterPipe(), QgsRasterBlockFeedback()
        self._feedback.canceled.connect(progress.cancel, Qt.ConnectionType.DirectConnection)
        provider = QgsProviderRegistry.instance().createProvider(raster.provider, raster.source)
        pipe.set(provider)
        writer = QgsRasterFileWriter(str(path))
        # QGIS 3.44 renamed this method.
        set_options = getattr(writer, "setCreationOptions", None) or writer.setCreateOptions
        set_options(["TILED=YES", "COMPRESS=DEFLATE", "ZLEVEL=1", "BIGTIFF=IF_SAFER"])
        grid = provider.xSize(), provider.ySize(), provider.extent(), raster.crs
        error = writer.writeRaster(pipe, *grid, self._context.transformContext(), progress)
        if error != Qgis.RasterFileWriterResult.Success or progress.errors():
            raise QgsProcessingException(tr("{} cannot be converted. Export it as a GeoTIFF.").format(raster.name))
        return path


def file_stem(name: str) -> str:
    """Return a layer's name without the characters that some file system refuses."""
    return re.sub(r'[<>:"/\\|?*\x00-\x1f]', "_", name).strip(" .")[:100] or "layer"
