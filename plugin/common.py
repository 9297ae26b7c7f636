"""What every part of the plugin needs: its folder, its icon, translation and settings."""

from enum import Enum
from itertools import count
from pathlib import Path

from qgis.core import QgsMapLayer, QgsProcessingUtils, QgsProject, QgsSettings
from qgis.PyQt.QtCore import QCoreApplication, QStandardPaths
from qgis.PyQt.QtGui import QIcon

ROOT = Path(__file__).resolve().parent.parent
NAME = "Colony Count"


def tr(text: str) -> str:
    """Translate a visible string."""
    return QCoreApplication.translate("ColonyCount", text)


def icon() -> QIcon:
    """Return the plugin's icon."""
    return QIcon(str(ROOT / "resources" / "icons" / "colonycount.svg"))


def free_name(path: Path) -> Path:
    """Return the path, with a number if a file has it already."""
    numbered = (path.with_stem(f"{path.stem}_{number}") if number > 1 else path for number in count(1))
    return next(name for name in numbered if not name.exists())


def path_of(layer: QgsMapLayer) -> Path:
    """Return a layer's file."""
    return Path(layer.source().partition("|")[0])


def is_temporary(path: Path) -> bool:
    """Say whether a file is in Processing's own folder, which goes when QGIS closes."""
    return Path(QgsProcessingUtils.tempFolder()).resolve() in path.resolve().parents


def is_correctable(layer: QgsMapLayer) -> bool:
    """Say whether a layer holds a count's dots or its reviewed ground."""
    return bool({"layername=animals", "layername=reviewed"} & set(layer.source().split("|")))


class Setting(Enum):
    """What the plugin remembers in the QGIS profile. A view or a selection is never among it."""

    MODEL = "model"
    OWN_MODELS = "own_models"
    OUTPUT_FOLDER = "output_folder"
    SURVEY_TABLE = "survey_table"
    OBSERVER = "observer"
    NO_LEARNING = "no_learning"
    PYTHON = "python"
    ENGINE_FOLDER = "engine_folder"
    KIT_FOLDER = "kit_folder"

    def get(self) -> str:
        """Return the value, or an empty string."""
        return str(QgsSettings().value(f"colonycount/{self.value}", "") or "")

    def set(self, value: str) -> None:
        """Remember a value."""
        QgsSettings().setValue(f"colonycount/{self.value}", value)


def default_folder() -> Path:
    """Return where results go until the user chooses: beside the project, or else among their documents."""
    documents = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation)
    return Path(QgsProject.instance().absolutePath() or documents) / NAME


def results_folder() -> Path:
    """Return where results go."""
    return Path(Setting.OUTPUT_FOLDER.get() or default_folder())
