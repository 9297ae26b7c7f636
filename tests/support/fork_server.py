"""Runs each command in a fork of itself, which spares it the imports, and puts any kill inside the work.

It reads `[ARGUMENTS, FOLDER, OUTPUT, SECONDS]` a line, kills the command after those seconds if there are any, and
prints its exit status.
"""

import gc
import importlib
import json
import os
import signal
import sys
import time
import traceback

# Left by its parent, it is no child of the tests, which check that they leave none. It ends with its input.
if os.fork():
    os._exit(0)
sys.modules.update(pandas=None, geopandas=None)
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
for module in sys.argv[1:]:
    importlib.import_module(module)
gc.freeze()
for line in sys.stdin:
    arguments, folder, output, seconds = json.loads(line)
    if not (child := os.fork()):
        os.chdir(folder)
        for number, path in enumerate((os.devnull, f"{output}/out", f"{output}/errors")):
            os.dup2(os.open(path, os.O_RDWR | os.O_CREAT), number)
        sys.argv, status = ["colonycount", *arguments], 1
        try:
            importlib.import_module("colonycount.cli.main").main()
        except SystemExit as end:
            status = end.code
        except BaseException:
            traceback.print_exc()
        sys.stdout.flush()
        os._exit(status)
    if seconds is not None:
        time.sleep(seconds)
        os.kill(child, signal.SIGKILL)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
