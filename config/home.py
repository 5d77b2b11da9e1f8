"""The home folder: where everything is kept, and who is using it."""

import fcntl
import os
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self


@dataclass(frozen=True)
class Home:
    root: Path

    @classmethod
    def open(cls) -> Self:
        root = Path(os.environ.get("FERRYMAN_HOME") or "~/.ferryman").expanduser().resolve()
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        if root.stat().st_mode & 0o077:
            root.chmod(0o700)
        return cls(root)

    @property
    def config(self) -> Path:
        return self.root / "config.toml"

    @property
    def env(self) -> Path:
        return self.root / ".env"

    @property
    def database(self) -> Path:
        return self.root / "ferryman.db"

    @property
    def plugins(self) -> Path:
        return self.root / "plugins"

    @property
    def media(self) -> Path:
        """Ferryman's own copies of pictures seen and files sent, where no run can change them."""
        return self.root / "media"

    def workspace(self, space: str) -> Path:
        return self.root / "workspaces" / space

    def memory(self, space: str) -> Path:
        return self.root / "memory" / space

    def lock(self, name: str) -> IO[bytes] | None:
        """Hold a lock until the file is closed or the process dies. None if another process has it."""
        file = self._lock_file(name)
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            return None
        return file

    def wait_for_lock(self, name: str) -> IO[bytes]:
        file = self._lock_file(name)
        fcntl.flock(file, fcntl.LOCK_EX)
        return file

    def is_locked(self, name: str) -> bool:
        file = self.lock(name)
        if file:
            file.close()
        return file is None

    def _lock_file(self, name: str) -> IO[bytes]:
        (self.root / "locks").mkdir(exist_ok=True)
        return (self.root / "locks" / name).open("ab")
