"""Colony Count: a QGIS plugin and Python package that counts animals in aerial mosaics.

QGIS imports this file into its own process, so it must import none of the engine's packages.
"""

from typing import Any

__version__ = "0.2.0"


def classFactory(iface: Any) -> Any:  # noqa: N802
    """Return the plugin object. QGIS calls this, by this name."""
    from .plugin.plugin import ColonyCountPlugin

    return ColonyCountPlugin(iface)


def __getattr__(name: str) -> Any:
    """Load `count` and `ColonyCountError` on first use."""
    if name == "count":
        from .core.api import count

        return count
    if name == "ColonyCountError":
        from .core.errors import ColonyCountError

        return ColonyCountError
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
