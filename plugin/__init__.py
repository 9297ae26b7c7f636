"""Everything QGIS. It imports only QGIS, Qt and the standard library, and runs the engine as a child process."""
