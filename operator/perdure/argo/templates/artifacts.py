"""Artifacts, which are files. Those in a bucket, on a web server or in git get a `copy` step of their own."""

import re
from dataclasses import replace
from typing import Final

from perdure.argo.language import cel, tags
from perdure.argo.language.cel import STEPS, Value
from perdure.argo.scopes import Scope, Step, present
from perdure.argo.source.nodes import Node, merged
from perdure.argo.templates import pods
from perdure.primitives.values import Json
from perdure.spec import yaml_reader
from perdure.spec.yaml_writer import Commented

_BUCKETS: Final = ("s3", "gcs", "azure")
_SOURCES: Final = ("from", "fromExpression", "raw", "git", "http", *_BUCKETS)
_FIELDS: Final = ("name", "path", "mode", "optional", "subPath", "archive", "globalName", *_SOURCES)
_VARIABLES: Final = {
    "accessKeySecret": "AWS_ACCESS_KEY_ID",
    "secretKeySecret": "AWS_SECRET_ACCESS_KEY",
    "sessionTokenSecret": "AWS_SESSION_TOKEN",
    "serviceAccountKeySecret": "GOOGLE_SERVICE_ACCOUNT_KEY",
    "accountKeySecret": "AZURE_STORAGE_ACCOUNT_KEY",
}
_SCRATCH: Final = "$PERDURE_FILES/artifact"


def has_a_source(artifact: Node) -> bool:
    return any(artifact.only(*_FIELDS)[field] for field in _SOURCES)


def fetch(artifact: Node, scope: Scope) -> Value:
    """The file of an argument, an input or the output of a group of steps."""
    if not has_a_source(artifact):
        raise artifact.refusal(f'the artifact "{artifact["name"].text}" has no source. Give it one, or pass it in.')
    if raw := artifact["raw"].only("data"):
        text = scope.text(raw["data"].holding(raw["data"].text_or("")))
        return replace(cel.map_of({"text": text}), written={"text": text.field})
    if artifact["from"] or artifact["fromExpression"]:
        file = (
            tags.value_of(artifact["from"], scope)
            if artifact["from"]
            else tags.expression(artifact["fromExpression"], scope)
        )
    else:
        if artifact["optional"].is_true:
            raise artifact["optional"].refusal("a copy step fails if its file is missing. Fetch it in the script.")
        file = STEPS[add_step(scope, artifact["name"].text, _copy_from(artifact, scope))]["output"]
    if part := artifact["subPath"]:
        return _saved_again(file, f"/{scope.text(part).field}", artifact, scope)
    return file.of_kind("string")


def as_a_file(file: Value, artifact: Node, scope: Scope) -> Value:
    """For a parameter, which takes no text in place of one."""
    return _saved_again(file, "", artifact, scope) if file.written else file


def _saved_again(file: Value, part: str, artifact: Node, scope: Scope) -> Value:
    fields = {"load": {_SCRATCH: file.field}, "run": {"command": ["true"]}, "save": {"file": _SCRATCH + part}}
    return STEPS[add_step(scope, artifact["name"].text, fields)]["files"]["file"].of_kind("string")


def add_step(scope: Scope, purpose: str, fields: Step, steps: list[Step] | None = None) -> str:
    """One that does for the scope's step what Argo does within its Pod. By default it comes before that."""
    name = scope.unit.name_for_a_step("-".join(filter(None, (scope.step, purpose))))
    (scope.before if steps is None else steps).append(
        present({"name": name, **fields, "pod": pods.of_the_workflow(scope)})
    )
    return name


def loads(scope: Scope) -> dict[str, Json]:
    found: dict[str, Json] = {}
    for name, artifact in scope.template.node["inputs"]["artifacts"].by_name().items():
        if f"inputs.artifacts.{name}" not in scope.values:
            continue
        file, mode = scope(f"inputs.artifacts.{name}", artifact), artifact["mode"]
        if artifact["optional"].is_true and file.absent:
            raise artifact["optional"].refusal("a step fails if a file that it loads is missing. Skip it with a when.")
        path = scope.unit.literal(tags.value_of(artifact["path"], scope), artifact["path"])
        found[path] = file.field
        if isinstance(mode.value, int) and mode.value & 0o100:
            kept = {key: file[key].field for key in ("sha256", "size", "name")}
            kept["folder"] = Value(f"has({file['folder']})", "bool").field
            found[path] = (file.written or kept) | {"executable": True}
        elif mode:
            mode.note('"mode" is dropped. If a program needs that mode, run chmod in the step.')
    return found


def saves(scope: Scope) -> tuple[dict[str, Json], dict[str, Value]]:
    """The step's `save`, and its files by the names of their artifacts."""
    fields: dict[str, Json] = {}
    files: dict[str, Value] = {}
    for name, artifact in scope.template.node["outputs"]["artifacts"].by_name().items():
        path, file = (
            scope.text(artifact.only(*_FIELDS)["path"]).field,
            STEPS[scope.step]["files"][name].of_kind("string"),
        )
        is_missing = cel.relation(file, "==", cel.NULL) if artifact["optional"].is_true else None
        fields[name], files[name] = (
            {"path": path, "optional": True} if is_missing else path,
            replace(file, absent=is_missing),
        )
        if upload := _copy_to(artifact, file, scope):
            add_step(scope, name, {"if": cel.negation(is_missing or cel.FALSE), **upload}, scope.after)
    return fields, files


def _copy_from(artifact: Node, scope: Scope) -> Step:
    if git := artifact["git"].only("repo", "revision", "branch", "usernameSecret", "passwordSecret"):
        url = scope.text(git["repo"])
        if url.may_match(r"^(ssh://|[\w.-]+@)"):
            raise git["repo"].refusal("git is reached over HTTPS. Write that URL, and give a token as passwordSecret.")
        is_plain = str(url.constant).startswith("git://") or str(url.constant).endswith(".git")
        fields = {"from": (url if is_plain else _whole(cel.joined([cel.constant("git+"), url]))).field}
        ref = next((scope.text(each) for each in (git["revision"], git["branch"]) if each.value), None)
        if ref and ref.may_match(r"^[0-9a-f]{7,39}$"):
            git["revision"].note("a commit needs its whole ID. The copy step fails with a short one.")
        return {"copy": present(fields | {"ref": ref and ref.field, "history": True, "auth": _basic(git, scope)})}
    unpacks = {Commented("archive", "As in Argo, a .tar.gz is unpacked."): True} if _is_archived(artifact) else {}
    if http := artifact["http"].only("url", "headers", "auth"):
        headers = {name: scope.text(each["value"]).field for name, each in http["headers"].by_name().items()}
        auth = _basic(http["auth"].only("basicAuth")["basicAuth"], scope)
        return {
            "copy": present({"from": _whole(scope.text(http["url"])).field, "headers": headers, "auth": auth}) | unpacks
        }
    if not (bucket := _bucket(artifact, scope)):
        fix = "Give the ConfigMap artifact-repositories too, or write the bucket here"
        raise artifact.refusal(f"this artifact has only a key, and its bucket is in Argo's configuration. {fix}.")
    return present({"env": bucket[1], "copy": {"from": bucket[0]} | unpacks})


def _copy_to(artifact: Node, file: Value, scope: Scope) -> Step | None:
    if other := artifact["http"] or artifact["git"]:
        raise other.refusal("a copy step writes only to a bucket. Send the file from a script.")
    if bucket := _bucket(artifact, scope):
        packs = {Commented("archive", "As in Argo, the object is a .tar.gz."): True} if _is_archived(artifact) else {}
        return present({"env": bucket[1], "copy": {"from": file.field, "to": bucket[0]} | packs})
    for place in filter(None, (artifact[kind] for kind in _BUCKETS)):
        fix = "To write it to that key as well, give the ConfigMap artifact-repositories too"
        place.note(f"the file is in Perdure's store, and has no key. {fix}.")
    return None


def _is_archived(artifact: Node) -> bool:
    if zipped := artifact["archive"]["zip"]:
        raise zipped.refusal("a copy step makes and opens no zip file. Set archive to none, and run zip in the step.")
    return not artifact["archive"]["none"]


def _whole(url: Value) -> Value:
    """Perdure would percent-encode an expression within a URL, and Argo does not."""
    return replace(url, parts=())


def _basic(secrets: Node, scope: Scope) -> Json:
    user, password = secrets["usernameSecret"], secrets["passwordSecret"]
    both = {"username": {"secretKeyRef": scope.literal(user)}, "password": {"secretKeyRef": scope.literal(password)}}
    return {"basic": both} if user or password else None


def _bucket(artifact: Node, scope: Scope) -> tuple[str, dict[str, Json]] | None:
    """Its URL, and the variables by which it is reached. None if it has none, or one that is not known."""
    if (kind := next((each for each in _BUCKETS if artifact[each]), None)) is None:
        return None
    place, (bucket, key) = artifact[kind], ("container", "blob") if kind == "azure" else ("bucket", "key")
    place.only(bucket, key, "endpoint", "region", "insecure", "useSDKCreds", *_VARIABLES)
    if not place[bucket]:
        place = place.holding(merged(_repository(scope)[kind].value or {}, place.value))
    if not place[bucket]:
        return None
    env: Step = {
        name: {"secretKeyRef": scope.literal(place[field])} for field, name in _VARIABLES.items() if place[field]
    }
    endpoint = scope.text(place["endpoint"]).field if place["endpoint"] else ""
    if kind == "azure":
        if not (account := re.fullmatch(r"https://(\w+)\.blob\.core\.windows\.net/?", endpoint)):
            raise place["endpoint"].refusal("the endpoint must be https://ACCOUNT.blob.core.windows.net. Write that.")
        env |= {"AZURE_STORAGE_ACCOUNT_NAME": account[1]}
    elif endpoint and not endpoint.endswith(".amazonaws.com"):
        env |= {"AWS_ENDPOINT_URL": f"{'http' if place['insecure'].is_true else 'https'}://{endpoint}"}
    env |= {"AWS_REGION": scope.text(place["region"]).field} if place["region"] else {}
    scheme = {"gcs": "gs", "azure": "az"}.get(kind, kind)
    return f"{scheme}://{scope.text(place[bucket]).field}/{scope.text(place[key]).field.lstrip('/')}", env


def _repository(scope: Scope) -> Node:
    """Where Argo keeps an artifact that names no bucket, if the ConfigMap that says so was given."""
    reference, home = scope.unit.settings["artifactRepositoryRef"], scope.unit.home
    choices = [(reference["configMap"].text_or("artifact-repositories"), reference["key"].text_or(""))]
    for name, key in choices if reference else [*choices, ("workflow-controller-configmap", "artifactRepository")]:
        if found := scope.library.find("ConfigMap", name, home):
            default = found.node["metadata"]["annotations"]["workflows.argoproj.io/default-artifact-repository"]
            if entry := found.node["data"][key or default.text_or("")]:
                try:
                    return entry.holding(next((each.data for each in yaml_reader.read(entry.text.encode())), None))
                except yaml_reader.UnreadableError as error:
                    raise entry.refusal(str(error)) from None
    return reference.holding(None)
