import gc

import pytest
from hypothesis import HealthCheck, settings

from perdure.app import logging
from perdure.app.local import open_local
from tests.support import postgres
from tests.support.catalog import JournalCatalog
from tests.support.commands import Perdure
from tests.support.laptop import Laptop
from tests.support.rig import open_rig

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_finish():
    """All that has been imported stays, so the collector need not go through it again and again."""
    gc.freeze()


def pytest_configure():
    """Left to itself, structlog takes a quarter of a second to draw each traceback."""
    logging.for_a_terminal()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with postgres.embedded(tmp_path_factory.mktemp("postgres")) as url:
        yield postgres.Server(url)


@pytest.fixture
def database(server):
    """Whatever a test does to its runs, each must replay to the stored state afterwards."""
    with server.database() as url:
        yield url
        postgres.assert_every_run_replays(url)


@pytest.fixture
def pair():
    with postgres.replicated() as started:
        yield started


@pytest.fixture
async def rig(database):
    async with open_rig(database) as opened:
        yield opened


@pytest.fixture
def heartbeat():
    """Long enough that a busy machine loses no worker. Tests of silence shorten it."""
    return 3


@pytest.fixture
async def laptop(database, heartbeat, tmp_path, monkeypatch):
    monkeypatch.setenv("PERDURE_DATABASE_URL", database)
    monkeypatch.setenv("PERDURE_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    async with open_local(heartbeat) as local:
        yield Laptop(local)


@pytest.fixture
def perdure(database, tmp_path):
    return Perdure(
        tmp_path, PERDURE_DATABASE_URL=database, PERDURE_HOME=str(tmp_path / "home"), KUBECONFIG=str(tmp_path / "none")
    )


@pytest.fixture
def catalog(rig):
    return JournalCatalog(rig)


@pytest.fixture
async def api(catalog):
    """The user API of the rig's engine, in the namespace `shop`."""
    async with catalog.client() as opened:
        yield opened
