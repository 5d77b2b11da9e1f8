"""Calling code that may be sync or async, without letting it stall other chats."""

import asyncio
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, ParamSpec, TypeVar

_P = ParamSpec("_P")
_T = TypeVar("_T")


async def in_thread(function: Callable[_P, _T], /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
    """A thread of its own, not a pool's: one that hangs must hold up neither other calls nor the exit."""
    future: Future[_T] = Future()

    def work() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function(*args, **kwargs))
            except (SystemExit, StopIteration) as error:
                # asyncio would take the first for its own exit, and cannot carry the second.
                future.set_exception(RuntimeError(f"it raised {error!r}"))
            except Exception as error:  # noqa: BLE001 - handed to the caller
                future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return await asyncio.wrap_future(future)


async def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    if inspect.iscoroutinefunction(function):
        return await function(*args, **kwargs)
    result = await in_thread(function, *args, **kwargs)
    return await result if inspect.isawaitable(result) else result
