"""A script that stands in for QGIS under Wine, where none can be installed: `windows_qgis.py PROFILE QT JOB`.

It runs the plugin's own set-up and launcher on Windows's Qt, and prints what came of it as JSON. The job, also JSON,
has either `support` and `kit`, or a `command`. It is cancelled when a file matches the pattern `cancel_at`, or at
the first progress that is above 0 and below `cancel_below` percent.
"""

import glob
import json
import sys
from pathlib import Path
from types import SimpleNamespace

profile, qt, job = Path(sys.argv[1]), sys.argv[2], json.loads(sys.argv[3])
sys.path += [str(profile / "python" / "plugins"), qt]

from PyQt5 import QtCore, QtGui, QtNetwork  # noqa: E402


class ProcessingException(Exception):  # noqa: N818
    pass


class Feedback:
    def __init__(self, cancel_at=None, cancel_below=0):
        self.cancel_at, self.cancel_below = cancel_at, cancel_below
        self.cancelled = False
        self.percent = 0
        self.texts = []
        self.setProgressText = self.pushInfo = self.pushWarning = self.texts.append

    def isCanceled(self):  # noqa: N802
        self.cancelled |= bool(self.cancel_at and glob.glob(self.cancel_at, include_hidden=True))
        return self.cancelled

    def progress(self):
        return self.percent

    def setProgress(self, percent):  # noqa: N802
        self.percent = percent
        self.cancelled |= 0 < percent < self.cancel_below


network = SimpleNamespace(fallbackProxy=QtNetwork.QNetworkProxy)
sys.modules["qgis.PyQt.QtCore"] = QtCore
sys.modules["qgis.PyQt.QtGui"] = QtGui
sys.modules["qgis.PyQt.QtNetwork"] = QtNetwork
sys.modules["qgis.core"] = SimpleNamespace(
    QgsApplication=SimpleNamespace(qgisSettingsDirPath=profile.as_posix),
    QgsFeedback=Feedback,
    QgsMapLayer=object,
    QgsNetworkAccessManager=SimpleNamespace(instance=lambda: network),
    QgsProcessingException=ProcessingException,
    QgsProcessingFeedback=Feedback,
    QgsProcessingUtils=object,
    QgsProject=object,
    QgsSettings=lambda: SimpleNamespace(value=job.get("settings", {}).get),
)

from colonycount.plugin.engine import installer, launcher, support  # noqa: E402

feedback = Feedback(job.get("cancel_at"), job.get("cancel_below", 0))
try:
    if "command" in job:
        answer = {"results": launcher.run_command(launcher.require_engine(), job["command"], feedback).results}
    else:
        kit = job["kit"] and Path(job["kit"])
        answer = {"packages": installer.install(support.Support(job["support"]), kit, feedback).packages}
except ProcessingException as error:
    answer = {"error": str(error)}
print(json.dumps(answer | {"texts": feedback.texts}))
