"""Starts `ticnn` commands and servers as forks of a process that has made their imports.

Imports take most of a short command's time. Each command is still a process of its own, with its
own environment, folder, streams and signals. A test about imports starts `COMMAND` itself.
"""

import atexit
import multiprocessing
import os
import runpy
import subprocess
import sys
import time

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["tests.support.preloaded"])


class Command:
    """The part of `subprocess.Popen` that tests use, with the arguments of `processes.start`."""

    def __init__(self, arguments, variables, streams):
        self.args = arguments
        self._process = _forks.Process(target=_run, args=(arguments, variables, streams))
        self._process.start()
        self.pid = self._process.pid
        self.kill = self._process.kill
        self.terminate = self._process.terminate

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def send_signal(self, number):
        os.kill(self.pid, number)

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode


def _run(arguments, variables, streams):
    os.environ.clear()
    os.environ.update(variables)
    time.tzset()
    for number, path in enumerate(streams):
        with path.open("r+b") as file:
            os.dup2(file.fileno(), number)
    sys.stdin = os.fdopen(0)  # multiprocessing has put the null device there
    sys.argv[1:] = arguments
    try:
        runpy.run_module("service", run_name="__main__")
    finally:
        atexit._run_exitfuncs()  # which multiprocessing leaves out
