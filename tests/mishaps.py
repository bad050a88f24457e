"""What can befall a run. Each function prepares one mishap in the process that calls it."""

import itertools
import os
import resource
import signal
import sys
from contextlib import contextmanager
from pathlib import Path

import grmp


def _send(number):
    os.kill(os.getpid(), number)


def kill_at_call(moment, tally=None):
    """SIGKILL on entering the `moment`-th function of grmp. The file `tally` grows by a byte at each."""
    calls, package = itertools.count(1), str(Path(grmp.__file__).parent)
    marks = tally and tally.open("wb", buffering=0)

    def trace(frame, event, argument):
        if frame.f_code.co_filename.startswith(package):
            if marks:
                marks.write(b".")
            if next(calls) == moment:
                _send(signal.SIGKILL)

    sys.settrace(trace)


def kill_in_write(moment, share):
    """SIGKILL when `share` of the `moment`-th file of the run's folder has reached the disk."""
    from grmp.runs import folders, storage

    writes, replacing = itertools.count(1), storage.replacing

    @contextmanager
    def cut_short(path):
        with replacing(path) as file:
            yield file
            if next(writes) == moment:
                file.truncate(int(file.tell() * share))
                _send(signal.SIGKILL)

    storage.replacing = folders.replacing = cut_short


def signal_in_round(number, moment):
    """The signal at the start of the process's `moment`-th round, counted over all cells of a sweep."""
    _before_round(moment, lambda: _send(number))


def crash_in_round(moment, message):
    def crash():
        raise RuntimeError(message)

    _before_round(moment, crash)


def _before_round(moment, event):
    from grmp.federation.simulation import Simulation

    rounds, step = itertools.count(1), Simulation.step

    def eventful_step(simulation):
        if next(rounds) == moment:
            event()
        return step(simulation)

    Simulation.step = eventful_step


def interrupt_checkpoint():
    """Ctrl-C inside `torch.save`, which then raises an error of its own."""
    import torch

    save = torch.save

    class Interrupted:
        def __init__(self, file):
            self.file, self.flush, self.writes = file, file.flush, itertools.count(1)

        def write(self, data):
            if next(self.writes) == 10:
                raise KeyboardInterrupt
            return self.file.write(data)

    torch.save = lambda state, file: save(state, Interrupted(file))


def fill_disk_in_round(moment, free_bytes):
    """From that round on no file can grow past `free_bytes`."""
    _before_round(moment, lambda: fill_disk(free_bytes))


def fill_disk(free_bytes):
    resource.setrlimit(resource.RLIMIT_FSIZE, (free_bytes, free_bytes))


def announce_trainings():
    from grmp.training.trainer import Trainer

    descend = Trainer._descend
    Trainer._descend = lambda *arguments: print("trained") or descend(*arguments)
