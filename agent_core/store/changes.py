"""The signal that something changed. It is only a hint: the rows are the truth."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, Literal

Topic = Literal["inbox", "run", "lease", "outbox"]


class Changes:
    """A listener gets the key of what changed, or None for "anything may have", as after another process's write."""

    def __init__(self) -> None:
        self._listeners: defaultdict[Topic, list[Callable[[Any], None]]] = defaultdict(list)

    def listen(self, topic: Topic, listener: Callable[[Any], None]) -> None:
        self._listeners[topic].append(listener)

    def tell(self, topic: Topic, key: object) -> None:
        for listener in self._listeners[topic]:
            listener(key)

    def tell_everyone(self) -> None:
        for topic in list(self._listeners):
            self.tell(topic, None)
