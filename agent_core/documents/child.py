"""The process that parses one file: bytes on stdin, the result or a refusal on stdout."""

import gc
import sys
from contextlib import suppress
from importlib import import_module

from .limits import DAMAGED, MAX_CHARACTERS, MAX_MEMORY, MAX_SECONDS, MB, Unreadable, too_big
from .reading import REFUSED


def confine() -> None:
    if sys.platform == "win32":
        return
    import resource

    # The CPU limit ends a child whose parent died before it could enforce the deadline.
    limits = {resource.RLIMIT_AS: MAX_MEMORY, resource.RLIMIT_CPU: MAX_SECONDS + 5, resource.RLIMIT_CORE: 0}
    for which, most in limits.items():
        # macOS rejects a memory limit, and a host may already impose a lower one.
        with suppress(ValueError, OSError):
            resource.setrlimit(which, (most, most))


def parse(job: str, data: bytes) -> bytes | bytearray:
    reader = import_module(f".{job}", __package__)
    try:
        if job == "images":
            return reader.fit(data)
        output, length = bytearray(), 0
        for line in reader.lines(data):
            length += len(line) + 1
            if length > MAX_CHARACTERS:
                raise too_big(f"holds more than {MAX_CHARACTERS:,} characters")
            output += f"{line}\n".encode(errors="replace")
    except (Unreadable, ImportError):
        raise
    except MemoryError:
        raise too_big(f"needs more than {MAX_MEMORY // MB} MB of memory to read") from None
    except Exception as error:
        # Parsers report bad input with every exception there is.
        raise Unreadable(DAMAGED) from error
    return output


if __name__ == "__main__":
    confine()
    # XML trees have no cycles, and scanning them again and again costs more than building them.
    gc.disable()
    try:
        sys.stdout.buffer.write(parse(sys.argv[1], sys.stdin.buffer.read()))
    except Unreadable as refusal:
        sys.stdout.buffer.write(str(refusal).encode())
        sys.exit(REFUSED)
