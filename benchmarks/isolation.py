"""Runs a job in a process of its own.

Workers are forked from a server that has imported scikit-learn and has fitted nothing, which saves
a second for each. The server has not loaded fastklr or a peer, so their variables still apply.
"""

import contextlib
import multiprocessing
import os
import signal
import traceback
from typing import NoReturn

from .contenders import CONTENDERS
from .worker import Job, run

ERRORS = "errors.txt"

_PRELOADED = [__name__, "sklearn.svm", "sklearn.linear_model", "sklearn.model_selection"]


def run_isolated(job: Job) -> int:
    """Return the worker's exit status. What it printed is in the file ``ERRORS``."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_PRELOADED)
    process = context.Process(target=_work, args=(job,))
    process.start()
    try:
        process.join()
    finally:
        # A worker that timed out leaves its programs or joblib's workers running.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGTERM)
    return process.exitcode


def _work(job: Job) -> NoReturn:
    os.setpgid(0, 0)
    os.chdir(job.directory)
    os.environ.update(CONTENDERS[job.contender].environment)
    with open(ERRORS, "wb") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    try:
        run(job)
    except Exception:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)  # A normal exit would wait for joblib's idle workers.
