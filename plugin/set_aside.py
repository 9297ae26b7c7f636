"""Results that are switched off for the length of a preview."""

from qgis.core import QgsLayerTreeGroup

# The mark is on the group itself, as the project may be saved meanwhile.
_SET_ASIDE = "colonycount/set_aside"


def set_aside(group: QgsLayerTreeGroup) -> None:
    """Switch a result off, until `bring_back` or until its project is next opened."""
    group.setCustomProperty(_SET_ASIDE, True)
    group.setItemVisibilityChecked(False)


def bring_back(group: QgsLayerTreeGroup) -> None:
    """Switch a group on if it was set aside."""
    if group.customProperty(_SET_ASIDE):
        group.removeCustomProperty(_SET_ASIDE)
        group.setItemVisibilityChecked(True)
