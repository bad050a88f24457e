"""Real processes that start at once: each is forked from a single-threaded server that has imported torch."""

import multiprocessing
import os
import signal
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from multiprocessing import forkserver
from pathlib import Path
from unittest import mock

ONE_THREAD = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}

# After `quick`: every stage of GRMP still runs and keeps state, in a fraction of the time.
BRIEF_GRMP = ["attack.manifold.steps=2", "attack.solver.dual_steps=2", "attack.solver.primal_steps=2"]
_SOLVER = "solver:{dual_steps:1,primal_steps:2}"
# The same for whichever of the two attacks a run has, if any.
BRIEF = f"+presets={{grmp:{{manifold:{{steps:2}},{_SOLVER}}},tailored:{{search:{{batch_size:12}},{_SOLVER}}}}}"


@dataclass(frozen=True)
class Result:
    status: int  # Minus the signal's number, if one killed the process.
    out: str
    err: str


def command(*arguments, **options):
    """`grmp ARGUMENTS`."""
    return _fork(_command, [str(argument) for argument in arguments], **options)


def run(settings, folder, **options):
    """A run of settings that are composed already, which saves most of a command's time."""
    return _fork(_run, (settings, folder), **options)


def _command(arguments):
    from grmp.commands.run import main

    sys.argv = ["grmp", *arguments]
    main()


def _run(arguments):
    from grmp.runs import runner

    runner.run(*arguments)


def _fork(job, arguments, *, mishap=None, cwd=None, env=None, modules=None):
    """The new process first calls `mishap` (see mishaps.py). The folder `modules` leads its import path."""
    with tempfile.TemporaryDirectory() as scratch:
        streams = [Path(scratch, name) for name in ("out", "err")]
        environment = _environment() | (env or {})
        process = _context().Process(
            target=_start, args=(job, arguments, mishap, cwd or scratch, environment, modules, streams)
        )
        process.start()
        try:
            process.join(300)
            assert process.exitcode is not None, "the process hangs"
        finally:
            process.kill()
        return Result(process.exitcode, *(stream.read_text() for stream in streams))


def _environment():
    return os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path), "HF_HUB_OFFLINE": "1"}


@cache
def _context():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["preloaded"])
    with mock.patch.dict(os.environ, _environment()):
        forkserver.ensure_running()
    return context


def _start(job, arguments, mishap, cwd, environment, modules, streams):
    for number, stream in enumerate(streams, 1):
        os.dup2(os.open(stream, os.O_WRONLY | os.O_CREAT), number)
    sys.stdout.reconfigure(line_buffering=True)
    os.chdir(cwd)
    os.environ.clear()  # The server keeps that of the test that started it.
    os.environ.update(environment)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background jobs ignore it.
    if modules:
        sys.path.insert(0, str(modules))
    if mishap:
        mishap()
    job(arguments)
