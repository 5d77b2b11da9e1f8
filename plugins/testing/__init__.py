"""For plugin authors' tests. It needs pytest and pytest-asyncio."""

import pytest

pytest.register_assert_rewrite(f"{__name__}.conformance")

from .conformance import ChannelConformance
from .platform import Platform, RecordingPort, Shown, Upload

__all__ = ["ChannelConformance", "Platform", "RecordingPort", "Shown", "Upload"]
