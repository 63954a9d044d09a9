"""The part of a Pod that a step may shape: an allow-list, in Kubernetes' own spelling.

What lies below these fields is Kubernetes' to define, and the API server checks it when the Pod is created. Only
what would reach the node is refused here, so that a Pod meets the `baseline` level in a namespace that enforces none.
"""

from collections.abc import Callable, Mapping
from typing import Annotated, Final, Literal, Self

from pydantic import Field, WrapValidator, field_validator

from perdure.expressions.templates import holds_an_expression
from perdure.primitives import values
from perdure.primitives.identifiers import ObjectName
from perdure.primitives.values import Json
from perdure.spec.fields.base import Duration, JsonObject, Model

PullPolicy = Literal["Always", "IfNotPresent", "Never"]

_NOT_THE_NODE: Final = "since a step may not reach its node"
_PROFILE_ANNOTATIONS: Final = (
    "container.apparmor.security.beta.kubernetes.io/",
    "container.seccomp.security.alpha.kubernetes.io/",
    "seccomp.security.alpha.kubernetes.io/",
)


_TEXT_MAPS: Final = ("nodeSelector", "labels", "annotations")
EVALUATED: Final = (
    *_TEXT_MAPS,
    "resources",
    "affinity",
    "tolerations",
    "topologySpreadConstraints",
    "priorityClassName",
)
"""The fields that may hold expressions. None of them says who the Pod is, or what it may read."""
ORDINARY_RESOURCES: Final = frozenset({"cpu", "memory", "ephemeral-storage"})
_SELF_CONTAINED: Final = (
    *("start_timeout", "start_ahead", "resources", "image_pull_policy", "security_context", "run_as_image_user"),
    *("node_selector", "affinity", "tolerations", "topology_spread_constraints", "runtime_class_name"),
    *("host_aliases", "dns_policy", "dns_config"),
)


def _unless_an_expression(value: object, check: Callable[[object], object]) -> object:
    return value if isinstance(value, str) and holds_an_expression(value) else check(value)


class Profile(Model):
    type: Literal["RuntimeDefault", "Localhost"] = Field(description="The runtime's profile, or one on the node.")
    localhost_profile: str | None = Field(None, description="Which of the node's profiles.")


class SeLinuxOptions(Model):
    level: str = Field(description="The SELinux level.")


class User(Model):
    run_as_user: int | None = Field(None, ge=0, description="The user. Root keeps the runtime's usual capabilities.")
    run_as_group: int | None = Field(None, ge=0, description="The group.")


class SecurityContext(User):
    run_as_non_root: bool | None = Field(None, description="Whether root is refused. It is, unless `runAsUser` is 0.")
    fs_group: int | None = Field(None, ge=0, description="The group that owns the volumes.")
    fs_group_change_policy: Literal["Always", "OnRootMismatch"] | None = Field(
        None, description="When a volume's files are given to that group."
    )
    supplemental_groups: list[int] | None = Field(None, description="Further groups.")
    seccomp_profile: Profile | None = Field(None, description="Which system calls are allowed.")
    app_armor_profile: Profile | None = Field(None, description="The AppArmor profile.")
    se_linux_options: SeLinuxOptions | None = Field(None, description="The SELinux label.")


class WorkspaceVolume(Model):
    sub_path: str | None = Field(None, description="A folder in the workspace, in place of the whole.")


class Volume(Model):
    """The kinds of volume that the `restricted` Pod Security level allows."""

    name: ObjectName = Field(description="The name that `volumeMounts` use.")
    config_map: JsonObject | None = Field(None, description="A ConfigMap's keys, as files.")
    secret: JsonObject | None = Field(None, description="A Secret's keys, as files.")
    empty_dir: JsonObject | None = Field(None, description="Scratch space that ends with the attempt.")
    persistent_volume_claim: JsonObject | None = Field(None, description="An existing claim.")
    ephemeral: JsonObject | None = Field(None, description="A claim that ends with the attempt.")
    projected: JsonObject | None = Field(None, description="Several sources in one folder.")
    downward_api: JsonObject | None = Field(None, alias="downwardAPI", description="The Pod's own fields, as files.")
    csi: JsonObject | None = Field(None, description="A volume from a CSI driver.")
    workspace: WorkspaceVolume | None = Field(None, description="The run's workspace, to mount at a path of your own.")
    mask: bool | None = Field(
        None, description="Whether all or none of its Secrets' values are confidential. By default each key decides."
    )


class Sidecar(Model):
    name: ObjectName = Field(description="The container's name.")
    image: str = Field(description="The container's image.")
    image_pull_policy: PullPolicy | None = Field(None, description="When to pull the image.")
    command: list[str] | None = Field(None, description="Replaces the image's entrypoint.")
    args: list[str] | None = Field(None, description="Replaces the image's command.")
    env: list[JsonObject] | None = Field(None, description="Variables, as on any container.")
    env_from: list[JsonObject] | None = Field(None, description="Whole Secrets or ConfigMaps as variables.")
    resources: JsonObject | None = Field(None, description="Requests and limits.")
    volume_mounts: list[JsonObject] | None = Field(None, description="Where the Pod's volumes appear.")
    startup_probe: JsonObject | None = Field(None, description="The step starts once this passes.")
    security_context: User | None = Field(None, description="Its own user, in place of the Pod's or its image's.")

    @field_validator("env", "env_from")
    @classmethod
    def _has_no_mask(cls, entries: list[JsonObject]) -> list[JsonObject]:
        places = (place for entry in entries for place in (entry, *entry.values()) if isinstance(place, dict))
        if any("mask" in place for place in places):
            raise ValueError('cannot have "mask", since Perdure stores no log of a sidecar that has Secrets. Remove it')
        return entries

    @field_validator("startup_probe")
    @classmethod
    def _names_no_host(cls, probe: JsonObject) -> JsonObject:
        """It is the kubelet that connects, from the node's own network."""
        if any(isinstance(action, dict) and action.get("host") for action in probe.values()):
            raise ValueError(f"cannot name a host, {_NOT_THE_NODE}")
        return probe


class Pod(Model):
    start_timeout: Duration = Field(
        300,
        gt=0,
        description="How long a Pod may be held up by its image, a sidecar, or an object that it names and lacks. If "
        "you set it, it also limits the wait for quota, for a node, and for a volume that is in use.",
    )
    start_ahead: bool | None = Field(
        None,
        description="Whether the Pod starts while the steps before it run. By default it does if none of them could "
        "change it: in the worker image or one named by digest, with no Secret, ConfigMap, volume or sidecar.",
    )
    resources: JsonObject | None = Field(
        None, description="Requests and limits of the step's container. By default the installation's."
    )
    node_selector: dict[str, str] | None = Field(None, description="Labels that the node must have.")
    affinity: JsonObject | None = Field(None, description="Node and Pod affinity.")
    tolerations: list[JsonObject] | None = Field(None, description="Taints that the Pod tolerates.")
    topology_spread_constraints: list[JsonObject] | None = Field(None, description="How Pods spread over nodes.")
    priority_class_name: Annotated[ObjectName, WrapValidator(_unless_an_expression)] | None = Field(
        None, description="The Pod's PriorityClass."
    )
    runtime_class_name: ObjectName | None = Field(None, description="The Pod's RuntimeClass.")
    scheduler_name: ObjectName | None = Field(None, description="A scheduler other than the default.")
    resource_claims: list[JsonObject] | None = Field(None, description="Devices that `resources.claims` can name.")
    host_aliases: list[JsonObject] | None = Field(None, description="Entries for /etc/hosts.")
    dns_policy: Literal["ClusterFirst", "Default", "None"] | None = Field(None, description="Whose DNS it uses.")
    dns_config: JsonObject | None = Field(None, description="Further name servers, domains and options.")
    volumes: list[Volume] = Field([], description="Volumes to mount.")
    volume_mounts: list[JsonObject] = Field([], description="Where the volumes appear in the step's container.")
    env_from: list[JsonObject] = Field(
        [], description="Whole Secrets or ConfigMaps as variables. An entry with a `secretRef` may also have `mask`."
    )
    image_pull_secrets: list[JsonObject] | None = Field(None, description="Credentials for private registries.")
    image_pull_policy: PullPolicy | None = Field(None, description="When to pull the step's image.")
    service_account_name: ObjectName | None = Field(
        None, description="Runs the Pod as this ServiceAccount, and mounts its API token. By default none is mounted."
    )
    security_context: SecurityContext | None = Field(
        None, description="Overrides, field by field, the default: the image's user or else 65532, and `fsGroup` 65532."
    )
    run_as_image_user: bool = Field(
        False, description="Keeps the image's user even if that is root or a name, unless `securityContext` forbids it."
    )
    labels: dict[str, str] = Field({}, description="Extra labels.")
    annotations: dict[str, str] = Field({}, description="Extra annotations.")
    init_containers: list[Sidecar] = Field(
        [], description="Containers that run to their end, in turn, before all else."
    )
    sidecars: list[Sidecar] = Field([], description="Containers that start before the step and stop after it.")

    @property
    def is_self_contained(self) -> bool:
        """Whether it needs no other object and no device, and asks no admission webhook for anything."""
        amounts = (self.resources or {}).values()
        is_plain = all(isinstance(each, dict) and each.keys() <= ORDINARY_RESOURCES for each in amounts if each)
        return is_plain and not any(value for name, value in self if name not in _SELF_CONTAINED)

    def templates(self) -> dict[str, Json]:
        written = self.written() if self.model_fields_set else {}
        return {name: written[name] for name in EVALUATED if holds_an_expression(written.get(name))}

    @classmethod
    def evaluated(cls, written: Mapping[str, Json], results: Mapping[str, Json]) -> Self:
        """With what its expressions came to. A null leaves its field out."""
        fields = {name: _without_nulls(value) for name, value in results.items()}
        for name in fields.keys() & _TEXT_MAPS:
            fields[name] = {key: values.as_text(value) for key, value in fields[name].items()}
        return cls.model_validate({**written, **fields})

    @field_validator("init_containers")
    @classmethod
    def _have_no_probe(cls, containers: list[Sidecar]) -> list[Sidecar]:
        if any(each.startup_probe for each in containers):
            raise ValueError('take no "startupProbe". A container that keeps running belongs in "sidecars"')
        return containers

    @field_validator("env_from")
    @classmethod
    def _masks_only_secrets(cls, entries: list[JsonObject]) -> list[JsonObject]:
        for entry in entries:
            if any(isinstance(source, dict) and "mask" in source for source in entry.values()):
                raise ValueError('takes "mask" beside "secretRef", not under it')
            if entry.get("mask") is not None and not ("secretRef" in entry and isinstance(entry["mask"], bool)):
                raise ValueError('takes "mask" only beside a "secretRef", as true or false')
        return entries

    @field_validator("annotations")
    @classmethod
    def _set_no_profile(cls, annotations: dict[str, str]) -> dict[str, str]:
        if any(key.startswith(_PROFILE_ANNOTATIONS) for key in annotations):
            raise ValueError(f"cannot set a security profile, {_NOT_THE_NODE}. Use securityContext")
        return annotations


def _without_nulls(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return [_without_nulls(each) for each in value if each is not None] if isinstance(value, list) else value
