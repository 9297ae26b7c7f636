"""Runs commands and kills each after a delay. It reads `[ARGUMENTS, SECONDS]` a line, and prints how each ended.

Forking after the imports puts every kill inside the work, and none inside the start-up.
"""

import importlib
import json
import os
import signal
import sys
import time

from colonycount.cli.main import main

for module in sys.argv[1:]:
    importlib.import_module(module)
for line in sys.stdin:
    arguments, seconds = json.loads(line)
    began = time.monotonic()
    if not (child := os.fork()):
        sys.stdout = sys.stderr = open(os.devnull, "w")  # noqa: SIM115
        sys.argv = ["colonycount", *arguments]
        try:
            main()
        except SystemExit as end:
            os._exit(end.code)
        os._exit(99)
    if seconds is not None:
        time.sleep(seconds)
        os.kill(child, signal.SIGKILL)
    print(json.dumps([os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), time.monotonic() - began]), flush=True)
