"""Print the seconds of one Processing algorithm: `toolbox.py ALGORITHM PARAMETERS-AS-JSON`."""

import json
import os
import sys
import time

from qgis.core import QgsApplication, QgsProcessingContext, QgsProcessingFeedback

from colonycount.plugin.engine.interpreters import find_engine
from colonycount.plugin.provider import Provider

if __name__ == "__main__":
    os.environ |= {"QT_QPA_PLATFORM": "offscreen", "COLONYCOUNT_PYTHON": sys.executable}
    application, provider = QgsApplication([], False), Provider()
    application.initQgis()
    application.processingRegistry().addProvider(provider)
    find_engine()
    algorithm = application.processingRegistry().createAlgorithmById(f"colonycount:{sys.argv[1]}")
    outputs = {parameter.name(): "TEMPORARY_OUTPUT" for parameter in algorithm.destinationParameterDefinitions()}
    context, feedback, start = QgsProcessingContext(), QgsProcessingFeedback(), time.perf_counter()
    succeeded = algorithm.run(outputs | json.loads(sys.argv[2]), context, feedback)[1]
    print(time.perf_counter() - start if succeeded else feedback.textLog(), flush=True)
    os._exit(0)
