import importlib

import pytest

from ferryman.plugins.testing import ChannelConformance


@pytest.fixture
def spec(platform):
    (spec,) = importlib.import_module(f"ferryman.channels.{platform.name}").register_channels()
    return spec


class TestBuiltInChannels(ChannelConformance):
    pass
