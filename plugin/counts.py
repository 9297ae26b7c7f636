"""A count's GeoPackage, as QGIS reads and writes it."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar
from weakref import WeakSet

from qgis.core import NULL, QgsFeature, QgsFeatureRequest, QgsGeometry, QgsVectorLayer
from qgis.PyQt import sip

from .common import tr


class Counts:
    """One `_counts.gpkg` or `season.gpkg`. Every change is written at once, with no edit buffer to lose."""

    _open: ClassVar["WeakSet[Counts]"] = WeakSet()

    @classmethod
    def close_all(cls) -> None:
        """Let go of every layer now. One that Python frees after QGIS has shut its providers down crashes it."""
        for counts in list(cls._open):
            while counts._layers:
                sip.delete(counts._layers.popitem()[1])

    def __init__(self, path: str | Path) -> None:
        self._open.add(self)
        self.path = Path(path)
        self._layers: dict[str, QgsVectorLayer] = {}
        self.record = {row["key"]: json.loads(row["value"]) for row in self.rows("colonycount_run")}

    @property
    def is_season(self) -> bool:
        """Whether it gathers many counts."""
        return "surveys" in self.record

    @cached_property
    def parts(self) -> list["Counts"]:
        """The counts of a season, or else this one."""
        paths = [
            self.path.parent / part["counts"] for survey in self.record.get("surveys", []) for part in survey["parts"]
        ]
        return list(map(Counts, paths)) or [self]

    @property
    def is_drawn(self) -> bool:
        """Whether plots have been drawn."""
        return any("check" in part.record for part in self.parts)

    def plots_left(self) -> int:
        """Return how many of the drawn plots nobody has looked at."""
        plots = [plot for part in self.parts if "check" in part.record for plot in part.rows("plots")]
        return sum(plot["hand_count"] is None and not plot["cannot_see"] for plot in plots)

    def uri(self, name: str) -> str:
        """Return the source of one of its layers."""
        return f"{self.path}|layername={name}"

    def file(self, key: str) -> Path:
        """Return a file that the record names."""
        return self.path.parent / (self.record.get(key) or "")

    def layer(self, name: str) -> QgsVectorLayer:
        """Return a layer that is not on the map. It is invalid if the file lacks it."""
        if name not in self._layers:
            self._layers[name] = QgsVectorLayer(self.uri(name), name, "ogr", QgsVectorLayer.LayerOptions(False))
        return self._layers[name]

    def rows(self, name: str, where: str = "", shapes: bool = False) -> list[dict[str, Any]]:
        """Return features in their order: their attributes with None for NULL, `fid`, and if asked `geom`."""
        layer, request = self.layer(name), QgsFeatureRequest()
        if where:
            request.setFilterExpression(where)
        if not shapes:
            request.setFlags(QgsFeatureRequest.Flag.NoGeometry)
        names = layer.fields().names()
        rows = [
            {key: None if value == NULL else value for key, value in zip(names, feature.attributes(), strict=True)}
            | {"fid": feature.id(), "geom": feature.geometry()}
            for feature in layer.getFeatures(request)
        ]
        return sorted(rows, key=lambda row: row["fid"])

    def named_rows(self, name: str) -> list[dict[str, Any]]:
        """Return the rows of zones or sub-colonies, each with the `name` by which the user knows it."""
        return [row | {"name": str(row.get(self.record["zone_name_field"]) or row["fid"])} for row in self.rows(name)]

    def add(self, name: str, geometry: QgsGeometry, **values: Any) -> int:
        """Save a new feature and return its id."""
        feature = QgsFeature(self.layer(name).fields())
        feature.setGeometry(geometry)
        for key, value in values.items():
            feature[key] = value
        saved, features = self.layer(name).dataProvider().addFeatures([feature])
        self._check(saved)
        return int(features[0].id())

    def change(self, name: str, fid: int, **values: Any) -> None:
        """Save new values of a feature."""
        layer = self.layer(name)
        self._check(
            layer.dataProvider().changeAttributeValues(
                {fid: {layer.fields().indexOf(key): values[key] for key in values}}
            )
        )

    def delete(self, name: str, fid: int) -> None:
        """Delete a feature."""
        self._check(self.layer(name).dataProvider().deleteFeatures([fid]))

    def _check(self, saved: bool) -> None:
        if not saved:
            raise OSError(
                tr("That was not saved: {} cannot be written. Is the disk full, or the file read-only?").format(
                    self.path
                )
            )
