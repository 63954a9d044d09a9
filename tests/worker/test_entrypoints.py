"""Looking an entrypoint up in a registry, and making a step's command of it."""

import contextlib
import hashlib
import itertools
import json
import os
import ssl

import pytest

from perdure.spec.kinds import run
from perdure_worker._agent import entrypoints
from perdure_worker._agent.stops import StepFailedError
from perdure_worker._registry import distribution, pull_secrets
from perdure_worker._registry.__main__ import look_up
from perdure_worker._registry.references import Reference
from tests.support import certificates, proxy, registry
from tests.support.builders import flow

DIGEST = "sha256:" + "a" * 64
FOUND = {"command": ["/app"], "args": ["serve"]}
ARCHITECTURE = distribution.native_platform().partition("/")[2]


class Images(dict):
    """The content of the repository team/app, by path. Its tag 1 is an index."""

    def __init__(self):
        entries = [
            self.image("/windows", os="windows", architecture=ARCHITECTURE),
            self.image("/newer", os="linux", architecture=ARCHITECTURE, variant="v9"),
            self.image("/attestation", os="unknown", architecture="unknown"),
            self.image("/app", os="linux", architecture=ARCHITECTURE),
        ]
        self.digest = self.add("manifests", {"manifests": entries})
        self["manifests/1"] = self[f"manifests/{self.digest}"]
        self["manifests/windows"] = json.dumps({"manifests": entries[:1]}).encode()
        self["manifests/page"] = b"<html>"

    def add(self, section, document):
        content = json.dumps(document).encode()
        self[f"{section}/{(digest := f'sha256:{hashlib.sha256(content).hexdigest()}')}"] = content
        return digest

    def image(self, program, **platform):
        config = self.add("blobs", {"config": {"Entrypoint": [program], "Cmd": ["serve"]}})
        return {"digest": self.add("manifests", {"config": {"digest": config}}), "platform": platform}

    def __call__(self, path, accept):
        assert all(each in accept for each in ("oci.image.index", "docker.distribution.manifest.list"))
        content = self.get(path.partition("team/app/")[2])
        return (200, {}, content) if content else (404, {}, b'{"errors": [{"code": "MANIFEST_UNKNOWN"}]}')


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def ask(tmp_path):
    """Asks that front about an image of registry.example. Each further argument is a pull secret."""

    def ask(front, *configs, version=":1", **settings):
        for number, config in enumerate(configs):
            (tmp_path / str(number)).mkdir(exist_ok=True)
            (tmp_path / str(number) / ".dockerconfigjson").write_text(config)
        registries = {"registry.example": {"url": front.url} | settings}
        return look_up(
            {"image": f"registry.example/team/app{version}", "registries": registries, "pullSecrets": tmp_path}
        )

    return ask


RIGHT, WRONG = (registry.docker_config("registry.example", each) for each in (registry.PASSWORD, "expired"))


@pytest.mark.parametrize("scheme", ["Bearer", "Basic"])
def test_it_logs_in_picks_its_platform_and_takes_no_credential_to_where_the_blobs_are(ask, scheme):
    with registry.serving(Images(), None) as storage, registry.serving(Images(), scheme, storage=storage.url) as front:
        assert ask(front, "not JSON", WRONG, RIGHT) == FOUND
    assert [authorization for _, authorization in storage.asked] == [None]


def test_a_public_image_needs_no_login_and_is_not_barred_by_a_wrong_one(ask):
    with registry.serving(images := Images(), is_public=True) as front:
        assert [ask(front), ask(front, WRONG, version=f":other@{images.digest}")] == [FOUND, FOUND]


def test_a_mirror_may_have_a_path_and_a_login_of_its_own(ask):
    with registry.serving(Images()) as front:
        assert ask(front, registry.docker_config(f"{front.url}/hub"), url=f"{front.url}/hub/") == FOUND
    assert front.asked[0][0] == "/v2/hub/team/app/manifests/1"


@pytest.mark.parametrize(
    ("configs", "version", "said"),
    [
        ([], ":1", "401 for team/app at 1 (UNAUTHORIZED). The Pod has no pull secret for it"),
        ([WRONG], ":1", "It accepts none of the Pod's pull secrets"),
        ([registry.docker_config("other.example")], ":1", "The Pod has no pull secret for it"),
        ([RIGHT], ":2", "404 for team/app at 2 (MANIFEST_UNKNOWN)"),
        ([RIGHT], ":windows", f"only for windows/{ARCHITECTURE}"),
        ([RIGHT], ":page", "no OCI image"),
        ([RIGHT], ":1?x", "not the name of an image"),
    ],
)
def test_a_failure_names_its_cause(ask, configs, version, said):
    with registry.serving(Images()) as front:
        answer = ask(front, *configs, version=version)
    assert (said in answer["error"], answer["mayPass"]) == (True, False), answer


def test_content_that_does_not_have_its_digest_is_refused(ask):
    images = Images()
    images |= {path: content.replace(b"/app", b"/bad") for path, content in images.items()}
    with registry.serving(images, None) as front:
        assert "does not have the digest" in ask(front)["error"]


def test_an_outage_is_tried_again_and_may_pass(ask, monkeypatch):
    monkeypatch.setattr(distribution, "_PAUSES", (0, 0))
    with registry.serving(lambda *_: (503, {}, b""), None) as front:
        assert (ask(front)["mayPass"], len(front.asked)) == (True, 3)


@contextlib.contextmanager
def private(tmp_path, monkeypatch, **options):
    """A front with TLS, under a name that only the proxy knows. Yields it, and its settings."""
    files, tls = certificates.renewed(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    (tmp_path / "server.pem").write_text(files["api.crt"] + files["api.key"])
    tls.load_cert_chain(tmp_path / "server.pem")
    with proxy.serving() as through, registry.serving(Images(), tls=tls, **options) as front:
        monkeypatch.setenv("ALL_PROXY", through.place)
        yield front, {"url": f"https://{certificates.HOST}:{front.server_port}", "ca": files["ca.crt"]}


def test_it_goes_through_the_proxy_and_trusts_a_private_authority_only_when_told(ask, tmp_path, monkeypatch):
    with private(tmp_path, monkeypatch) as (front, settings):
        assert "is not trusted" in ask(front, RIGHT, url=settings["url"])["error"]
        assert ask(front, RIGHT, **settings) == FOUND


def test_a_login_is_never_sent_on_from_tls_to_a_server_without(ask, tmp_path, monkeypatch):
    with (
        registry.serving(Images()) as plain,
        private(tmp_path, monkeypatch, realm=f"{plain.url}/token") as (front, settings),
    ):
        assert ("has no TLS" in ask(front, RIGHT, **settings)["error"], plain.asked) == (True, [])


@pytest.mark.parametrize(
    ("image", "parts"),
    [
        ("busybox", ("docker.io", "library/busybox", "latest")),
        ("busybox:1.36", ("docker.io", "library/busybox", "1.36")),
        ("argoproj/argosay:v2", ("docker.io", "argoproj/argosay", "v2")),
        ("index.docker.io/busybox", ("docker.io", "library/busybox", "latest")),
        ("localhost/app", ("localhost", "app", "latest")),
        (f"host:5000/a/b_c:1@{DIGEST}", ("host:5000", "a/b_c", DIGEST)),
        ("[::1]:5000/app", ("[::1]:5000", "app", "latest")),
    ],
)
def test_a_name_has_dockers_defaults(image, parts):
    assert Reference.parse(image) == parts


@pytest.mark.parametrize(
    ("place", "repository", "matches"),
    [
        ("https://index.docker.io/v1/", "docker.io/library/busybox", True),
        ("docker.io", "docker.io/library/busybox", True),
        ("https://index.docker.io/v1/", "quay.example/app", False),
        ("*.example", "quay.example/app", True),
        ("*.example", "eu.quay.example/app", False),
        ("quay.example", "quay.example.com/app", False),
        ("quay.example", "quay.example:5000/app", False),
        ("http://quay.example:5000/v2/", "quay.example:5000/app", True),
        ("quay.example/team", "quay.example/team/app", True),
        ("quay.example/team", "quay.example/other/app", False),
    ],
)
def test_a_login_is_for_the_images_that_the_kubelet_would_use_it_for(tmp_path, place, repository, matches):
    (tmp_path / "0").mkdir()
    (tmp_path / "0" / ".dockercfg").write_text(json.dumps({place: {"username": "a", "password": "b"}}))
    assert pull_secrets.logins_for(tmp_path, repository) == [("a", "b")] * matches


@pytest.mark.parametrize(
    ("image", "args", "command"),
    [
        (FOUND, [], ["/app", "serve"]),
        (FOUND, ["check"], ["/app", "check"]),
        ({"args": ["sh"]}, ["echo", "a"], ["echo", "a"]),
    ],
)
def test_args_take_the_place_of_the_images_cmd(image, args, command):
    assert entrypoints.command_of(image, {"args": args}) == command


@pytest.mark.parametrize(
    ("entrypoint", "args", "is_refused"),
    [
        (["/bin/sh", "-c"], ["DATA"], True),
        (["timeout", "9", "bash"], ["-ec", "DATA"], True),
        ([], ["DATA"], True),
        (["/sbin/tini", "--"], ["DATA"], True),
        (["python3"], ["-cDATA", "x"], True),
        (["/bin/sh", "-c"], ['echo "$0"', "DATA"], False),
        (["python3", "-m", "app"], ["DATA"], False),
        (["/app"], ["-c", "DATA"], False),
    ],
)
def test_the_result_of_an_expression_never_runs_as_code(entrypoint, args, is_refused):
    written = [each.replace("DATA", "${{ params.a }}") for each in args]
    action = run.RunAction(args=written).compile() | {"args": args}
    with pytest.raises(StepFailedError, match="would run as code") if is_refused else contextlib.nullcontext():
        assert entrypoints.command_of({"command": entrypoint}, action) == [*entrypoint, *args]


def test_validation_and_the_worker_agree_on_what_is_code():
    for words in map(list, itertools.product(["/bin/sh", "python3", "node", "-c", "-e", "--eval", "x"], repeat=4)):
        assert entrypoints.code_positions(words) == run.code_positions(words)


async def test_a_step_starts_in_its_working_directory_which_is_made_if_it_is_missing(laptop, tmp_path):
    def place(name, directory):
        return {"name": name, "run": {"command": ["pwd"], "output": "stdout", "workingDir": directory}}

    (tmp_path / "file").touch()
    steps = place("near", "a/${{ 1 + 1 }}"), place("shared", "$PERDURE_WORKSPACE/b"), place("bad", "file/c")
    ended = await laptop.run(flow(*steps[:2], steps[2] | {"needs": ["near", "shared"]}, workspace={}))
    near, shared = map(ended.journal.output_of, ("near", "shared"))
    assert (near, shared.endswith("/b"), "PERDURE_WORKSPACE" in shared) == (str(tmp_path / "a" / "2"), True, False)
    assert 'cannot make "workingDir", file/c: Not a directory' in ended.error
