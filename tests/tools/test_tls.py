import asyncio
import ssl

import httpx
import pytest

from perdure.api import apps, probe
from perdure.api.access import Backend
from perdure.api.certificate import Certificate
from perdure.local.site import LocalSite
from perdure_worker._agent.client import Client, UnreachableError
from tests.support.servers import certificate


async def says_goodbye(client):
    await asyncio.to_thread(client.try_once, "goodbye", "k" * 32, {}, timeout=30)


async def test_a_renewed_certificate_needs_no_restart_and_a_worker_trusts_no_other(rig, tmp_path):
    site, listener = LocalSite("secret"), apps.listen("127.0.0.1", 0)
    url = f"https://127.0.0.1:{listener.getsockname()[1]}"
    certificate(tmp_path, "IP:127.0.0.1")
    served, early = Certificate(tmp_path, rig.engine.metrics), Client(url, tmp_path / "ca.crt")
    async with apps.serving(apps.api(Backend(rig.engine, site, site)), listener, served.for_servers):
        await says_goodbye(early)
        certificate(tmp_path, "IP:127.0.0.1")
        await served.look()
        await says_goodbye(Client(url, tmp_path / "ca.crt"))
        async with httpx.AsyncClient(base_url=url, verify=served.for_clients, trust_env=False) as own:
            await probe.reach(own)
        with pytest.raises(UnreachableError) as refusal:
            await says_goodbye(early)
    assert isinstance(refusal.value.__cause__, ssl.SSLCertVerificationError)
