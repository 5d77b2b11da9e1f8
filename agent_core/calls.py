"""Running one tool call. Whatever happens, the model gets a result that it can read."""

import asyncio
import logging
from collections.abc import Mapping
from dataclasses import dataclass

from pydantic_core import to_json

from ..config import Home, mask
from ..config.problem import explain
from ..plugins import Call, Delivery, File, Reply, Tool, ToolContext, ToolError
from ..plugins.calling import in_thread
from ..plugins.loader import Plugins
from . import media
from .events import Finished, Started
from .log import Log
from .state import CUT_OFF

TOOL_SECONDS = 600
MAX_RESULT_CHARS = 50_000
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Toolbox:
    tools: Mapping[str, Tool]
    home: Home
    plugins: Plugins

    async def run_open_calls(self, log: Log) -> None:
        """Calls start in the model's order and run side by side. Each is stored as started before it runs."""
        context = ToolContext(log.run.address, self.home.workspace(log.run.space), self.home.memory(log.run.space))
        async with asyncio.TaskGroup() as running:
            for call in log.state.open_calls:
                if refusal := await self._refusal(call, context, started=call.id in log.state.turn.started):
                    await log.append(Finished(call.id, refusal))
                else:
                    await log.append(Started(call.id))
                    running.create_task(self._run(call, context, log))

    async def _refusal(self, call: Call, context: ToolContext, started: bool) -> str | None:
        tool = self.tools.get(call.name)
        if started and not (tool and tool.repeatable):
            return CUT_OFF
        if tool is None:
            return f"Not run: there is no such tool. There are: {', '.join(self.tools) or 'none'}."
        try:
            reason = call.flaw or await self.plugins.ask("before_tool", call=call, context=context)
        except Exception:
            logger.exception("A plugin failed while checking a call of %s, so the call was refused.", call.name)
            reason = "a plugin that checks each call failed"
        return mask(f"Not run: {reason}") if reason else None

    async def _run(self, call: Call, context: ToolContext, log: Log) -> None:
        reply = None
        limit = asyncio.timeout(TOOL_SECONDS)
        try:
            async with limit:
                result = await self.tools[call.name].run(call.arguments, context)
            if isinstance(result, Delivery):
                copy = await in_thread(media.keep, self.home, result.data)
                reply = Reply(files=(File(copy, result.name, result.kind),))
                result = f"{result.name} is queued, and will be delivered. Do not send it again."
            text = result if isinstance(result, str) else to_json(result, fallback=str).decode()
        except ToolError as error:
            text = f"Error: {error}"
        except OSError as error:
            text = CUT_OFF if limit.expired() else f"Error: {explain(error)}"
        except (Exception, SystemExit) as error:
            logger.exception("The tool %s failed.", call.name)
            text = f"Error: {error!r}"
        await log.append(Finished(call.id, _shorten(mask(text)) or "(no output)"), reply)


def _shorten(text: str) -> str:
    if len(text) <= MAX_RESULT_CHARS:
        return text
    half = MAX_RESULT_CHARS // 2
    return f"{text[:half]}\n[{len(text) - MAX_RESULT_CHARS} characters left out]\n{text[-half:]}"
