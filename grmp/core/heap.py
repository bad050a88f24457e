"""How the process gets its memory from glibc. Nothing here changes a result, or does anything on another C library."""

import ctypes
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_LARGEST_KEPT = 160 << 20  # Bytes. Larger blocks, such as a DistilBERT update, would leave costly holes in the heap.
_LARGE = 512 << 20  # Below this, filling the heap again would cost more than its holes do.


def tune_allocator() -> None:
    """For a command, before it imports torch. A program that imports grmp keeps its own ways."""
    if glibc := _glibc():
        # Model-sized vectors in huge pages take a few hundred page faults each, not tens of thousands.
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
        # With an arena for each thread, what the training threads free is of no use to the attack that follows.
        glibc.mallopt(_M_ARENA_MAX, 1)
        # Each round asks for the same blocks again, and those that went back to the system are slow to fill.
        if glibc.mallopt(_M_MMAP_THRESHOLD, _LARGEST_KEPT):  # Older versions refuse so large a value.
            glibc.mallopt(_M_TRIM_THRESHOLD, 4 * _LARGEST_KEPT)


def make_room_for(size: int) -> None:
    """Training leaves gigabytes of holes in the heap, which a large block cannot use: hand those back first."""
    if size > _LARGE and (glibc := _glibc()):
        glibc.malloc_trim(0)


def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
