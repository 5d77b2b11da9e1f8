"""Files inside one folder. Nothing in the folder is trusted, so no path or link leads out of it."""

import contextlib
import os
import stat
from collections.abc import Generator
from pathlib import Path

from ..config.files import replace_in
from ..plugins import ToolError
from .documents import MAX_BYTES


class Workspace:
    """Each method blocks."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def read(self, path: str) -> bytes | list[str]:
        """A file's bytes, or a folder's names."""
        with self._parent(path, create=False) as (folder, name):
            # Without O_NONBLOCK, opening a named pipe would wait for ever.
            handle = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        try:
            info = os.fstat(handle)
            if stat.S_ISDIR(info.st_mode):
                with os.scandir(handle) as entries:
                    return sorted(each.name + "/" * each.is_dir(follow_symlinks=False) for each in entries)
            if not stat.S_ISREG(info.st_mode):
                raise ToolError(f"{path} is not an ordinary file.")
            if info.st_size > MAX_BYTES:
                raise ToolError(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB.")
            with os.fdopen(handle, "rb", closefd=False) as file:
                return file.read(info.st_size)
        finally:
            os.close(handle)

    def write(self, path: str, data: bytes) -> None:
        with self._parent(path, create=True) as (folder, name):
            replace_in(folder, name, data)

    @contextlib.contextmanager
    def _parent(self, path: str, create: bool) -> Generator[tuple[int, str]]:
        """Links that stay inside are resolved first. The walk then follows none, in case one was swapped in."""
        self._root.mkdir(parents=True, exist_ok=True)
        try:
            *folders, name = Path(os.path.realpath(self._root / path)).relative_to(self._root.resolve()).parts or ["."]
        except ValueError:
            raise ToolError(f"{path!r} is outside the workspace. Give a path relative to it.") from None
        folder = os.open(self._root, os.O_RDONLY | os.O_DIRECTORY)
        try:
            for step in folders:
                if create:
                    with contextlib.suppress(FileExistsError):
                        os.mkdir(step, dir_fd=folder)
                outer, folder = folder, os.open(step, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
                os.close(outer)
            yield folder, name
        except OSError as error:
            raise OSError(error.errno, error.strerror, path) from None
        finally:
            os.close(folder)
