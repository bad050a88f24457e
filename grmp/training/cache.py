"""Local updates kept for other runs, by key."""

import os
import shutil
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Protocol

import numpy as np
import psutil
import torch
import xxhash
from filelock import FileLock
from torch import Tensor

from grmp.core.files import replacing

_CHECKSUM_BYTES = 16
_SHARE_OF_FREE_SPACE = 0.1
_FILL_AFTER_EVICTION = 0.8  # Room for many entries, so that listing them all is rare.


class Cache(Protocol):
    def get(self, key: str) -> Tensor | None: ...

    def put(self, key: str, update: Tensor) -> None: ...


class MemoryCache:
    """Ends with the process, however that ends. The least recently used entries go first."""

    def __init__(self, max_gb: float) -> None:
        self._limit = min(max_gb * 1e9, _SHARE_OF_FREE_SPACE * psutil.virtual_memory().available)
        self._entries: dict[str, Tensor] = {}
        self._used, self._lock = 0, threading.Lock()

    @staticmethod
    @cache
    def of_this_process(max_gb: float) -> "MemoryCache":
        return MemoryCache(max_gb)

    def get(self, key: str) -> Tensor | None:
        with self._lock:
            return self._entries.setdefault(key, self._entries.pop(key)) if key in self._entries else None

    def put(self, key: str, update: Tensor) -> None:
        with self._lock:
            if key not in self._entries:
                self._entries[key], self._used = update.cpu(), self._used + update.nbytes
            while self._used > self._limit:
                self._used -= self._entries.pop(next(iter(self._entries))).nbytes


class UpdateCache:
    """Files that only their owner can read: a checksum and raw float32 values. The least recently used go first.

    An entry appears whole or not at all, and one that is missing, damaged or cannot be written only means
    training again. So a kill leaves nothing to repair.
    """

    def __init__(self, folder: Path, max_gb: float) -> None:
        self._folder, self._limit = folder / "updates", max_gb * 1e9

    def get(self, key: str) -> Tensor | None:
        path = self._folder / f"{key}.update"
        try:
            content = np.fromfile(path, np.uint8)
        except OSError:
            return None
        checksum, values = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if checksum.tobytes() != xxhash.xxh3_128_digest(values.data):
            return None
        with suppress(OSError):
            os.utime(path)
        return torch.from_numpy(values.view(np.float32))

    def put(self, key: str, update: Tensor) -> None:
        values = update.cpu().numpy().data
        with suppress(OSError):
            self._folder.parent.mkdir(0o700, parents=True, exist_ok=True)
            self._folder.mkdir(0o700, exist_ok=True)
            self._folder.chmod(0o700)
            if self._reserve(_CHECKSUM_BYTES + values.nbytes):
                with replacing(self._folder / f"{key}.update", durable=False, mode=0o600) as file:
                    file.write(xxhash.xxh3_128_digest(values))
                    file.write(values)

    def _reserve(self, needed: int) -> bool:
        """A file counts the bytes of all jobs' entries. It errs upwards, until an eviction counts them anew."""
        ledger = self._folder / "bytes"
        with FileLock(self._folder / "lock", mode=0o600):
            try:
                used = int(ledger.read_bytes())
            except (OSError, ValueError):
                used = None
            if used is None or used + needed > self._room(used):
                used = self._evict(needed)
            fits = used + needed <= self._room(used)
            with replacing(ledger, durable=False, mode=0o600) as file:
                file.write(b"%d" % (used + needed * fits))
        return fits

    def _room(self, used: int) -> float:
        return min(self._limit, _SHARE_OF_FREE_SPACE * (used + shutil.disk_usage(self._folder).free))

    def _evict(self, needed: int) -> int:
        """Make room for `needed` bytes if they can fit at all. Returns the bytes that are left."""
        entries = []
        for path in self._folder.glob("*.update*"):  # With what killed jobs left half-written.
            with suppress(FileNotFoundError):
                status = path.stat()
                entries.append((status.st_mtime_ns, status.st_size, path))
        used = sum(size for _, size, _ in entries)
        room = self._room(used)
        needed *= needed <= room
        if used + needed > room:
            for _, size, path in sorted(entries):
                if used <= min(room - needed, _FILL_AFTER_EVICTION * room):
                    break
                path.unlink(missing_ok=True)
                used -= size
        return used
