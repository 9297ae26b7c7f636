"""`colonycount:draft`, `colonycount:survey`, `colonycount:compare` and `colonycount:report`."""

from __future__ import annotations

from pathlib import Path

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputFile,
    QgsProcessingOutputMultipleLayers,
    QgsProcessingOutputNumber,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
)

from ..common import tr
from .base import Algorithm, Parameters, load_with_style
from .command import Command
from .folder import add_mosaics

_DATE_ORDERS = ("", "dmy", "mdy")


class DraftTable(Algorithm):
    """Drafts a survey table from a folder."""

    def name(self) -> str:
        """Return the id."""
        return "draft"

    def displayName(self) -> str:
        """Return the title."""
        return tr("Draft a survey table")

    def shortHelpString(self) -> str:
        """Return the help."""
        return tr(
            "Lists the mosaics in a folder, with the site and date that their folders and names suggest. Correct the "
            "table in a spreadsheet, and then give it to Count a survey."
        )

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        """Declare the parameters and outputs."""
        self.add_folder_parameters()
        self.add_lasting(
            QgsProcessingParameterFileDestination("OUTPUT", tr("Survey table"), tr("Tables (*.csv)")), "survey.csv"
        )

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        """Run the engine."""
        command = Command(self, parameters, context, feedback)
        add_mosaics(command, "--flights")
        command.add("--out", command.path("FileOutput", "OUTPUT"))
        return {"OUTPUT": command.run("draft").results[0]["table_path"]}


class CountSurvey(Algorithm):
    """Counts a season from its table."""

    def name(self) -> str:
        """Return the id."""
        return "survey"

    def displayName(self) -> str:
        """Return the title."""
        return tr("Count a survey")

    def shortHelpString(self) -> str:
        """Return the help."""
        return tr(
            "Counts every mosaic in a table with the columns mosaic, site and date. Flights of one site and date are "
            "joined, so shared ground is counted once. Totals take each piece of ground from its latest flight.\n"
            "Run again into the same folder, it counts only what has changed, and keeps hand checks. Open "
            "season.gpkg in the panel to check one sample across the whole season."
        )

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        """Declare the parameters and outputs."""
        self.addParameter(
            QgsProcessingParameterFile("TABLE", tr("Survey table"), fileFilter=tr("Tables (*.csv *.txt *.xlsx *.ods)"))
        )
        self.add_polygons("ZONES", tr("Zones"))
        self.add_polygons("EXCLUDE", tr("Ground to exclude"))
        self.add_model()
        self.addParameter(QgsProcessingParameterBoolean("POINTS", tr("Mark each animal"), True))
        orders = [tr("Tell me if it is unclear"), tr("Day first"), tr("Month first")]
        self.addParameter(
            QgsProcessingParameterEnum("DATE_ORDER", tr("Dates such as 01/12/2026"), orders, defaultValue=0)
        )
        self.add_results_folder()
        self.addOutput(QgsProcessingOutputFile("SEASON", tr("The season's GeoPackage")))
        self.addOutput(QgsProcessingOutputFile("SUMMARY", tr("The season's table")))
        self.addOutput(QgsProcessingOutputNumber("FAILED", tr("Rows that could not be counted")))

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        """Run the engine."""
        command = Command(self, parameters, context, feedback)
        out = command.path("String", "OUTPUT_FOLDER")
        command.add_files([command.path("File", "TABLE")])
        command.add_features("--zones", "ZONES")
        command.add_features("--exclude", "EXCLUDE")
        command.add_model()
        command.add("--points", command.value("Boolean", "POINTS"))
        command.add("--date-order", _DATE_ORDERS[command.value("Enum", "DATE_ORDER")])
        command.add("--out", out)
        outcome = command.run("survey")
        season = outcome.results[0]["season_path"]
        load_with_style(context, f"{season}|layername=surveys", tr("Surveys"))
        return {
            "OUTPUT_FOLDER": str(out),
            "SEASON": season,
            "SUMMARY": outcome.summary_path,
            "FAILED": len(outcome.errors),
        }


class CompareSurveys(Algorithm):
    """Compares the repeats of each site."""

    def name(self) -> str:
        """Return the id."""
        return "compare"

    def displayName(self) -> str:
        """Return the title."""
        return tr("Compare surveys")

    def shortHelpString(self) -> str:
        """Return the help."""
        return tr(
            "Gives the change by zone between successive surveys of each site, a map of gains and losses, and a chart "
            "over time, beside the season's GeoPackage. Only ground that both surveys cover is compared, after "
            "correcting the shift between the flights."
        )

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        """Declare the parameters and outputs."""
        self.addParameter(QgsProcessingParameterFile("SEASON", tr("The season's GeoPackage"), extension="gpkg"))
        self.addOutput(QgsProcessingOutputFile("SUMMARY", tr("Table of changes")))
        self.addOutput(QgsProcessingOutputMultipleLayers("MAPS", tr("Gains and losses")))

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        """Run the engine."""
        command = Command(self, parameters, context, feedback)
        command.add_files([command.path("File", "SEASON")])
        outcome = command.run("compare")
        for change in outcome.results:
            subject = ", ".join(filter(None, (change["site"], change["species"])))
            text = tr("{}: {before:.0f} on {date_before}, {after:.0f} on {date_after}")
            feedback.pushInfo(text.format(subject, **change))
        maps = [path for change in outcome.results for path in change["map_paths"]]
        for path in maps:
            load_with_style(context, path, Path(path).stem)
        return {"SUMMARY": outcome.summary_path, "MAPS": maps}


class CensusReport(Algorithm):
    """Writes the report."""

    def name(self) -> str:
        """Return the id."""
        return "report"

    def displayName(self) -> str:
        """Return the title."""
        return tr("Census report")

    def shortHelpString(self) -> str:
        """Return the help."""
        return tr(
            "Writes a report of a season or of one mosaic, to send or print: a summary, a page with a map for each "
            "site, and the methods and provenance."
        )

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        """Declare the parameters and outputs."""
        self.addParameter(
            QgsProcessingParameterFile("COUNTS", tr("A season's or a count's GeoPackage"), extension="gpkg")
        )
        self.addParameter(QgsProcessingParameterFileDestination("OUTPUT", tr("Report"), tr("Web pages (*.html)")))

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        """Run the engine."""
        command = Command(self, parameters, context, feedback)
        command.add_files([command.path("File", "COUNTS")])
        command.add("--out", command.path("FileOutput", "OUTPUT"))
        return {"OUTPUT": command.run("report").results[0]["report_path"]}
