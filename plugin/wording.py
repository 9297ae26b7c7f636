"""The engine's messages in the words of QGIS. They name options and commands, which nobody here can type."""

from __future__ import annotations

import re

from .common import tr

# An option with the example of its value, if one follows. A file's name may have two dashes in it too.
_OPTION = re.compile(r"(such as )?(?<![^\s(])--([a-z][a-z-]*[a-z])(?![\w-]|\.\w)(?(1) [\w:]+)")


def in_qgis_words(message: str) -> str:
    """Return a message with the name of a control in place of each option or command."""
    for shell, words in _phrases().items():
        message = re.sub(shell, words, message)
    controls = _controls()

    def named(found: re.Match[str]) -> str:
        if found[2] not in controls:
            return found[0]
        return tr("under “{}”").format(controls[found[2]]) if found[1] else f"“{controls[found[2]]}”"

    return _OPTION.sub(named, message)


def _controls() -> dict[str, str]:
    """Return the label of each option's control, or its start."""
    return {
        "animal-length": tr("Animal length"),
        "camera": tr("Camera"),
        "class-field": tr("Field of classes"),
        "creator": tr("Creator"),
        "date": tr("Date"),
        "dots": tr("Correct dots"),
        "exclude": tr("Exclude"),
        "focal-length": tr("Focal length"),
        "fps": tr("Frame rate of folders of frames"),
        "heading": tr("Compass direction"),
        "height": tr("Height above the ground"),
        "labelled-areas": tr("Areas in which every animal is labelled"),
        "observer": tr("Who made the points"),
        "out": tr("Results"),
        "pixel-size": tr("Pixel size"),
        "points": tr("Mark each animal"),
        "scientific-name-id": tr("Scientific name ID"),
        "site": tr("Site"),
        "species": tr("Species"),
        "strips": tr("Strips"),
        "unit": tr("Say what was counted"),
        "up-to": tr("The last plot that was looked at"),
        "whole-images": tr("Each image is labelled all over"),
    }


def _phrases() -> dict[str, str]:
    """Return patterns whose remedy is another in QGIS, or needs other words around it."""
    stitch = tr("“Stitch a flight's photographs” in the toolbox")
    return {
        r"--model (\w+) and": tr(r"the model \1 and"),
        r"\(Teach in the panel, or suggest and train\)": tr("with “Teach it”"),
        r"(with|such as) --crs(, such as --crs [\w:]+| EPSG:\d+)?": tr("in the layer's properties"),
        r"Say so with --unit(, such as --unit \w+)?": tr("Choose “Say what was counted”"),
        r"With no --unit": tr("With no unit"),
        r"with: colonycount check enter --unit .*": tr("with “Say what was counted”."),
        r"`check estimate --unit`": tr("“Say what was counted”"),
        r"`check estimate`": tr("“Estimate now”"),
        r"Add plots with `check draw --add`": tr("Choose “Add plots”"),
        r"give --precision or --add": tr("choose “Add plots”"),
        r"with: (colonycount )?check draw( --[\w. -]+)?": tr("with “Check the count”."),
        r": colonycount survey$": tr(" “Count a survey”."),
        r"`survey`": tr("“Count a survey”"),
        r", or run `colonycount review` on it": "",
        r'run colonycount stitch ".*?"( with the --out of its count)?': tr("use {}").format(stitch),
        r"with --positions TABLE.csv": tr("to {}").format(stitch),
        r"(?<=top edge), such as --heading \d+": tr(", under “Compass direction” in {}").format(stitch),
        r"For each photograph's own count, add --separately\.": "",
        r" In a survey table, that is a column named like the option: .*": tr(
            " In a survey table, that is a column, such as photo_height."
        ),
        r", or count with --block-tiles \d+": "",
        r"Use --device cpu": tr("Choose cpu as the “Device” in the toolbox"),
        r"--date-order dmy or mdy": tr("“Dates such as 01/12/2026”"),
        r" \(--(date|licence|scientific-name) [^)]*\)": "",
        r"--box-origin corner or centre \(in QGIS, under Advanced\)": tr("“Box origin”, under Advanced"),
        r" \(--drawn-on \w+\)| \(give those that are empty with --empty\)": "",
        r", or count all as one with --class-field none": tr(", or type none there to count all as one"),
        r"Try another --seed": tr("Try again with more labels"),
    }
