"""`colonycount:count`, which the "Count colony" button runs too."""

from __future__ import annotations

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterEnum,
    QgsProcessingParameterExtent,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterRasterLayer,
)

from ..common import tr
from .base import Algorithm, Parameters, add_counts_file, count_outputs
from .command import Command

_DEVICES = ("auto", "cpu", "cuda", "mps")


class CountColony(Algorithm):
    """Counts one mosaic."""

    def name(self) -> str:
        """Return the id."""
        return "count"

    def displayName(self) -> str:
        """Return the title."""
        return tr("Count colony")

    def shortHelpString(self) -> str:
        """Return the help."""
        return tr(
            "Counts the animals in a colour mosaic, and writes a density raster and a GeoPackage with the abundance "
            "and density of each zone and tile.\n"
            "Ground that is transparent, excluded or outside the extent is not surveyed: it gets no count, rather "
            "than zero. A file that already exists is never replaced; the new one gets a number."
        )

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        """Declare the parameters and outputs."""
        self.addParameter(QgsProcessingParameterRasterLayer("INPUT", tr("Mosaic")))
        self.add_polygons("ZONES", tr("Zones"))
        self.add_polygons("EXCLUDE", tr("Ground to exclude"))
        self.add_model_parameters()
        self.addParameter(QgsProcessingParameterBoolean("POINTS", tr("Mark each animal"), False))
        self.add_advanced(QgsProcessingParameterExtent("EXTENT", tr("Count only this extent"), optional=True))
        self.add_advanced(QgsProcessingParameterEnum("DEVICE", tr("Device"), _DEVICES, defaultValue=0))
        self.add_lasting(QgsProcessingParameterRasterDestination("OUTPUT_DENSITY", tr("Density")), "mosaic_density.tif")
        self.add_count_outputs()

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        """Run the engine."""
        command = Command(self, parameters, context, feedback)
        density = command.path("OutputLayer", "OUTPUT_DENSITY")
        if density.suffix.lower() not in (".tif", ".tiff"):
            raise QgsProcessingException(
                tr("The density is a GeoTIFF, so {} must be a .tif file.").format(density.name)
            )
        command.add("--density-file", density)
        add_counts_file(command)
        (mosaic,) = command.add_rasters("INPUT")
        command.add_crs(mosaic)
        command.add_features("--zones", "ZONES")
        command.add_features("--exclude", "EXCLUDE")
        command.add_features("--within", "EXTENT")
        command.add_model()
        command.add_pixel_size()
        command.add("--points", command.value("Boolean", "POINTS"))
        command.add("--device", _DEVICES[command.value("Enum", "DEVICE")])
        return count_outputs(command.run_watched("count", mosaic), context, tr("Count of {}").format(mosaic.name))
