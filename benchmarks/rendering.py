"""How long rendering and splitting take, on ordinary and on hostile replies."""

import time
from collections.abc import Callable

from ferryman.channels.discord.render import render as discord
from ferryman.channels.slack.render import render as slack
from ferryman.channels.telegram.render import render as telegram

SECTION = """\
## Sizing the pool

The **connection pool** is set by `max_pool_size`, and *most* services never need more than the
default. See [the guide](https://example.org/docs/pool_size) before you change it, because a larger
pool moves the queue into the database, where it is harder to see and slower to drain.

1. Measure the wait for a connection at the busiest hour of the day.
2. Raise the limit in small steps:
   - watch the latency of the slowest requests
   - stop when it no longer improves ✅

```python
def pool_size(cores: int, disks: int) -> int:
    return 2 * cores + disks
```

| Cores | Pool | Wait |
|------:|-----:|------|
| 4     | 9    | 3 ms |
| 16    | 33   | 1 ms |

> A small pool that is always busy beats a large one that is mostly idle.

"""

UNITS = {
    "realistic": SECTION,
    "short blocks of every kind": (
        "## Title\n\nSome **bold** and *italic* text with `code` and a [link](https://example.org/a) here.\n\n"
        "- item one\n- item **two**\n\n```py\nx = 1\n```\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n"
    ),
    "one unbroken line": "x",
    "unbroken emoji": "👩‍👩‍👧",
    "open brackets": "[",
    "asterisks": "a*",
    "unclosed emphasis": "*a ",
    "nested quotes": ">",
    "nested lists": "- 1. ",
    "a style on every word": "*a* ",
    "one-letter list items": "- a\n",
}


def fastest(render: Callable[[str], object], text: str, repeats: int) -> float:
    times: list[float] = []
    for _ in range(repeats):
        start = time.perf_counter()
        render(text)
        times.append(time.perf_counter() - start)
    return min(times) * 1000


def measure() -> dict[str, float]:
    """Milliseconds for each platform and kind of reply."""
    figures: dict[str, float] = {}
    for platform, render in (("telegram", telegram), ("slack", slack), ("discord", discord)):
        figures[f"{platform}: short reply"] = fastest(render, "Done. The meeting is at ten tomorrow.", 1000)
        for name, unit in UNITS.items():
            text = unit * (100_000 // len(unit.encode()))
            figures[f"{platform}: {name}, 100 kB"] = fastest(render, text, 3)
            figures[f"{platform}: {name}, 400 kB"] = fastest(render, text * 4, 1)
    return figures


if __name__ == "__main__":
    for name, milliseconds in measure().items():
        print(f"{name:45}{milliseconds:10.3f} ms")
