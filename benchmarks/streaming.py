"""100 replies streaming at once, against fakes that enforce the platforms' published rate limits."""

import re
import time

from benchmarks.race import cpu_seconds, stage
from tests.fakes.discord import FakeDiscord
from tests.fakes.model import Answer
from tests.fakes.platform import hundred_places
from tests.fakes.slack import FakeSlack
from tests.fakes.telegram import FakeTelegram

SECONDS = 10
LIMITED = re.compile("Too Many Requests|rate ?limited")


def words(user):
    return [f"reply{user}word{number} " for number in range(100)]


async def measure(command):
    figures = {}
    for platform in (FakeTelegram, FakeSlack, FakeDiscord):
        async with stage(command, platform, limits=True) as (ferryman, fake, model):
            model.respond = lambda request: Answer(words(request.last), pause=SECONDS / 100)
            places = await hundred_places(fake)
            before, began = cpu_seconds(ferryman), time.perf_counter()
            for user, place in places.items():
                await fake.say(str(user), user, *place, mention=bool(place[1]))
            await model.asked(100)
            await ferryman.settled()
            shown = {user: fake.shown(*place) for user, place in places.items()}
            right = sum(
                [each.text for each in found] == ["".join(words(user)).strip()] for user, found in shown.items()
            )
            label = f"100 streams of {SECONDS} s on {fake.name}"
            figures |= {
                f"{label}: right final texts": right,
                f"{label}: the last one is finished after, s": max(found[-1].at for found in shown.values()) - began,
                f"{label}: calls refused for their rate": sum(bool(LIMITED.search(why)) for _, why in fake.refused),
                f"{label}: CPU, s": cpu_seconds(ferryman) - before,
            }
    return figures
