import pytest

from tests.support.rig import open_rig


@pytest.fixture
async def replica(rig, sandbox):
    async with open_rig(rig.url, sandbox) as second:
        yield second
