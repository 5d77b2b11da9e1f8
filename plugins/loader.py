"""Finding plugins, and calling their hooks. A plugin that fails is named, and the rest go on."""

import asyncio
import importlib
import importlib.util
import logging
import sys
from collections.abc import Callable, Iterable
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import pluggy

from . import hooks
from .calling import call

HOOK_SECONDS = 30
logger = logging.getLogger(__name__)


class Plugins:
    """The built-in modules, then packages with a `ferryman` entry point, then the home's `.py` files."""

    def __init__(self, builtins: Iterable[str], folder: Path) -> None:
        self.failed = False
        """Whether any plugin is out of order, so that what the config expects of it may be missing."""
        self._pluggy = pluggy.PluginManager("ferryman")
        self._pluggy.add_hookspecs(hooks)
        for module in builtins:
            self._pluggy.register(importlib.import_module(module))
        for entry in entry_points(group="ferryman"):
            self._add(entry.name, entry.load)
        for path in sorted(folder.glob("[!.]*.py")):
            self._add(path.stem, partial(_import_file, path))

    def registered(self, hook: str, **arguments: Any) -> dict[str, Any]:
        """What a `register_` hook offers, by name. A later plugin replaces an earlier one's."""
        found: dict[str, Any] = {}
        for plugin, function in reversed(self._bound(hook, arguments)):
            try:
                found |= {item.name: item for item in function() or ()}
            except Exception as error:  # noqa: BLE001 - a plugin may raise anything
                self.failed = True
                logger.error("The plugin %s failed in %s (%r). Mend or remove it.", plugin, hook, error)
        return found

    async def ask(self, hook: str, **arguments: Any) -> Any:
        """The first answer that says anything. pluggy cannot await, so it only keeps the order."""
        for _, function in self._bound(hook, arguments):
            async with asyncio.timeout(HOOK_SECONDS):
                if answer := await call(function):
                    return answer
        return None

    async def tell(self, hook: str, **arguments: Any) -> None:
        for plugin, function in self._bound(hook, arguments):
            try:
                async with asyncio.timeout(HOOK_SECONDS):
                    await call(function)
            except Exception:
                logger.exception("The plugin %s failed in %s.", plugin, hook)

    def _bound(self, hook: str, arguments: dict[str, Any]) -> list[tuple[str, Callable[[], Any]]]:
        caller: pluggy.HookCaller = getattr(self._pluggy.hook, hook)
        return [
            (each.plugin_name, partial(each.function, **{name: arguments[name] for name in each.argnames}))
            for each in reversed(caller.get_hookimpls())
        ]

    def _add(self, name: str, load: Callable[[], object]) -> None:
        plugin = None
        try:
            self._pluggy.register(plugin := load(), name)
            self._pluggy.check_pending()
            for caller in self._pluggy.get_hookcallers(plugin) or ():
                if any(each.wrapper or each.hookwrapper for each in caller.get_hookimpls()):
                    raise TypeError("hook wrappers are not supported")
        except (Exception, SystemExit) as error:  # noqa: BLE001 - a plugin may raise anything
            if plugin is not None and self._pluggy.is_registered(plugin):
                self._pluggy.unregister(plugin)
            self.failed = True
            logger.error("The plugin %s did not load (%r). Mend or remove it.", name, error)


def _import_file(path: Path) -> object:
    spec = importlib.util.spec_from_file_location(f"ferryman_plugin_{path.stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
