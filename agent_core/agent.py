"""An agent: the prompt, model and tools that a run works with."""

from dataclasses import dataclass

from ..config import AgentSettings, Home, Problem, Settings
from ..plugins import Provider, ProviderSpec, Tool
from ..plugins.loader import Plugins
from .calls import Toolbox
from .prompt import Prompt

DEFAULT = ""


@dataclass(frozen=True)
class Agent:
    home: Home
    prompt: Prompt
    provider: Provider
    toolbox: Toolbox
    max_steps: int
    max_stalls: int = 125
    """Retries of one model call. With the loop's back-off, these take about an hour."""
    longest_wait: float = 3600
    """A server that asks for a longer pause ends the turn."""


def make_agents(home: Home, settings: Settings, plugins: Plugins) -> dict[str, Agent]:
    """One for each `[agents.NAME]` table, and the default one."""
    tools: dict[str, Tool] = plugins.registered("register_tools", settings=settings)
    providers: dict[str, ProviderSpec] = plugins.registered("register_providers")

    def make(name: str, own: AgentSettings) -> Agent:
        model = settings.model_of(name)
        if model.api not in providers:
            raise Problem(f"There is no model api called {model.api!r}. Choose from: {', '.join(providers)}.")
        if not plugins.failed and (unknown := sorted({*(own.tools or ())} - {*tools})):
            raise Problem(f"agents.{name}.tools names {unknown[0]!r}. Choose from: {', '.join(sorted(tools))}.")
        if own.soul != AgentSettings().soul and not (home.root / own.soul).is_file():
            raise Problem(f"agents.{name}.soul names {home.root / own.soul}, which is missing. Create it.")
        chosen = {key: tools[key] for key in sorted(tools) if own.tools is None or key in own.tools}
        prompt = Prompt(home.root / own.soul, home.root / "AGENTS.md", tuple(each.schema for each in chosen.values()))
        return Agent(home, prompt, providers[model.api].open(model), Toolbox(chosen, home, plugins), settings.max_steps)

    return {name: make(name, own) for name, own in ({DEFAULT: AgentSettings()} | settings.agents).items()}
