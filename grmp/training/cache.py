"""Results kept for other runs, by key: tensors, and plain data that holds them."""

import io
import os
import shutil
import threading
from abc import ABC, abstractmethod
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import psutil
import torch
import xxhash
from filelock import FileLock

from grmp.core.files import replacing

_CHECKSUM_BYTES = 16
_SHARE_OF_FREE_SPACE = 0.1
_FILL_AFTER_EVICTION = 0.8  # Room for many entries, so that listing them all is rare.


class Cache(ABC):
    """Each `get` returns a copy of its own, which is loaded as data alone."""

    def get(self, key: str) -> Any:
        content = self.read(key)
        return None if content is None else torch.load(io.BytesIO(content), weights_only=True)

    def put(self, key: str, value: object) -> None:
        torch.save(value, stream := io.BytesIO())
        self.write(key, stream.getvalue())

    @abstractmethod
    def read(self, key: str) -> bytes | None: ...

    @abstractmethod
    def write(self, key: str, content: bytes) -> None: ...


class MemoryCache(Cache):
    """Ends with the process, however that ends. The least recently used entries go first."""

    def __init__(self, max_gb: float) -> None:
        self._limit = min(max_gb * 1e9, _SHARE_OF_FREE_SPACE * psutil.virtual_memory().available)
        self._entries: dict[str, bytes] = {}
        self._used, self._lock = 0, threading.Lock()

    @staticmethod
    @cache
    def of_this_process(max_gb: float) -> "MemoryCache":
        return MemoryCache(max_gb)

    def read(self, key: str) -> bytes | None:
        with self._lock:
            return self._entries.setdefault(key, self._entries.pop(key)) if key in self._entries else None

    def write(self, key: str, content: bytes) -> None:
        with self._lock:
            if key not in self._entries:
                self._entries[key], self._used = content, self._used + len(content)
            while self._used > self._limit:
                self._used -= len(self._entries.pop(next(iter(self._entries))))


class UpdateCache(Cache):
    """Files that only their owner can read: a checksum and the content. The least recently used go first.

    An entry appears whole or not at all, and one that is missing, damaged or cannot be written only means
    training again. So a kill leaves nothing to repair.
    """

    def __init__(self, folder: Path, max_gb: float) -> None:
        self._folder, self._limit = folder / "updates", max_gb * 1e9

    def read(self, key: str) -> bytes | None:
        path = self._folder / f"{key}.update"
        try:
            with path.open("rb") as file:
                checksum, content = file.read(_CHECKSUM_BYTES), file.read()
        except OSError:
            return None
        with suppress(OSError):
            os.utime(path)
        return content if checksum == xxhash.xxh3_128_digest(content) else None

    def write(self, key: str, content: bytes) -> None:
        with suppress(OSError):
            self._folder.parent.mkdir(0o700, parents=True, exist_ok=True)
            self._folder.mkdir(0o700, exist_ok=True)
            self._folder.chmod(0o700)
            if self._reserve(_CHECKSUM_BYTES + len(content)):
                with replacing(self._folder / f"{key}.update", durable=False, mode=0o600) as file:
                    file.write(xxhash.xxh3_128_digest(content))
                    file.write(content)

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
