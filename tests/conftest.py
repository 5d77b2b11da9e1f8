import shutil
import subprocess

import pytest

from tests.fakes.discord import FakeDiscord
from tests.fakes.model import FakeModel
from tests.fakes.slack import FakeSlack
from tests.fakes.telegram import FakeTelegram
from tests.process import Ferryman

PLATFORMS = {"telegram": FakeTelegram, "slack": FakeSlack, "discord": FakeDiscord}


@pytest.fixture
async def model():
    async with FakeModel() as fake:
        yield fake
    assert not fake.flaws


@pytest.fixture
async def telegram():
    async with FakeTelegram() as fake:
        yield fake


@pytest.fixture
async def slack():
    async with FakeSlack() as fake:
        yield fake


@pytest.fixture
async def discord():
    async with FakeDiscord() as fake:
        yield fake


@pytest.fixture(params=PLATFORMS)
async def platform(request):
    async with PLATFORMS[request.param]() as fake:
        yield fake


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """Made once by the product, to spare each test the import of Alembic."""
    product = Ferryman(tmp_path_factory.mktemp("empty") / "home")
    subprocess.run([*product.command, "status"], env=product.env, check=True, capture_output=True)
    return product.home / "ferryman.db"


@pytest.fixture
async def ferryman(tmp_path, model, empty_store):
    """Set up with the fake model, and not started."""
    product = Ferryman(tmp_path / "home")
    shutil.copy(empty_store, product.home)
    product.configure(model=model.settings)
    yield product
    if product.process:
        await product.kill()
        print(product.log)


@pytest.fixture
async def bot(ferryman, telegram):
    """Running, on Telegram."""
    ferryman.connect(telegram)
    await ferryman.start(telegram)
    yield ferryman
    assert "Traceback" not in ferryman.log


@pytest.fixture
async def any_bot(ferryman, platform):
    """Running, on each platform in turn."""
    ferryman.connect(platform)
    await ferryman.start(platform)
    yield ferryman
    assert "Traceback" not in ferryman.log
