"""Slack, through slack-bolt in Socket Mode."""

from pydantic import Field

from ...plugins import Channel, ChannelSettings, ChannelSpec, Port, Secret, Url, hookimpl


class SlackSettings(ChannelSettings):
    bot_token: Secret = Field(default="${SLACK_BOT_TOKEN}", description="Begins with `xoxb-`")
    app_token: Secret = Field(default="${SLACK_APP_TOKEN}", description="Begins with `xapp-`")
    api_url: Url = Field(default="https://slack.com/api/", description="The Web API")


def _open(settings: SlackSettings, port: Port) -> Channel:
    from .channel import Slack

    return Slack(settings, port)


@hookimpl
def register_channels() -> list[ChannelSpec]:
    return [ChannelSpec("slack", SlackSettings, _open)]
