"""How the `grmp` command's process gets its memory. A program that imports grmp keeps its own ways."""

import ctypes
import os
import platform

_M_ARENA_MAX = -8


def tune_allocator() -> None:
    """Call it before torch is imported. It changes no result."""
    if platform.libc_ver()[0] != "glibc":
        return
    # Model-sized vectors in huge pages take a few hundred page faults each, not tens of thousands.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # With an arena for each thread, what the training threads free is of no use to the attack that follows.
    ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
