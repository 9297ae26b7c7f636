"""`colonycount import-labels`."""

from collections import Counter
from pathlib import Path
from typing import Any

import click

from . import options
from .console import Console


@click.command("import-labels")
@click.argument("labels")
@click.argument("images", nargs=-1, type=options.FILE, metavar="[IMAGE]...")
@options.class_field
@options.label_answers
@options.layer_file
@options.as_json
@click.pass_obj
def command(
    console: Console, labels: str, images: tuple[Path, ...], class_field: str | None, out: Path, **said: Any
) -> None:
    """Turn labels of any known format into a point layer.

    With the images, it lies over them, and a contact sheet of the labels on their pictures is written beside it.
    """
    from ..core.io.geopackage import publish_layer
    from ..training.labels.framing import Answers
    from ..training.labels.importing import import_labels, publish_sheet

    layer, sheet = import_labels(labels, images, class_field, Answers(**said), console)
    path = publish_layer(out, layer)
    sheet_path = publish_sheet(sheet, path) if sheet else None
    classes = Counter(name or "no class" for name in layer.fields["class"].values)
    named = len(set(layer.fields["image"].values) - {""})
    where = f" on {named:,} images" if named > 1 else ""
    text = f"{len(layer.geometries):,} points{where}: {path}"
    text += "".join(f"\n  {name}: {count:,}" for name, count in classes.most_common(20))
    if sheet_path:
        text += f"\nLook at {sheet_path}: each ring should be on an animal."
    facts = {"points": len(layer.geometries), "images": named, "classes": classes}
    console.result(text, {"labels_path": path, "contact_sheet_path": sheet_path, **facts})
