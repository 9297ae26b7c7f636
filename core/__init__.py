"""Counting: mosaics, tiling, networks, runtimes, zones and outputs. Nothing here imports QGIS."""
