"""100 replies streaming at once, against fakes that enforce the platforms' published rate limits."""

import time

from benchmarks.race import cpu_seconds, stage
from tests.fakes.discord import FakeDiscord
from tests.fakes.model import Answer
from tests.fakes.slack import FakeSlack
from tests.fakes.telegram import FakeTelegram

SECONDS = 10


def words(user):
    return [f"reply{user}word{number} " for number in range(100)]


async def measure(command):
    figures = {}
    for platform in (FakeTelegram, FakeSlack, FakeDiscord):
        async with stage(command, platform, limits=True) as (ferryman, fake, model):
            model.respond = lambda request: Answer(words(request.last), pause=SECONDS / 100)
            before, began = cpu_seconds(ferryman), time.perf_counter()
            for user in range(1, 101):
                await fake.say(str(user), user)
            await model.asked(100)
            await ferryman.settled()
            shown = {user: fake.shown(fake.dm(user)) for user in range(1, 101)}
            right = sum(
                [each.text for each in found] == ["".join(words(user)).strip()] for user, found in shown.items()
            )
            label = f"100 streams of {SECONDS} s on {fake.name}"
            figures |= {
                f"{label}: right final texts": right,
                f"{label}: the last one is finished after, s": max(found[-1].at for found in shown.values()) - began,
                f"{label}: calls refused by the platform": len(fake.refused),
                f"{label}: CPU, s": cpu_seconds(ferryman) - before,
            }
    return figures
