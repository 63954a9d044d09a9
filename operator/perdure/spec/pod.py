"""The part of a Pod that a step may shape: an allow-list, in Kubernetes' own spelling.

What lies below these fields is Kubernetes' to define, and the API server checks it when the Pod is created.
"""

from typing import Literal

from pydantic import Field

from perdure.spec.base import Duration, JsonObject, Model, ObjectName

PullPolicy = Literal["Always", "IfNotPresent", "Never"]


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


class Pod(Model):
    start_timeout: Duration = Field(
        300, gt=0, description="How long a Pod may be held up by a bad image or a missing volume, Secret or ConfigMap."
    )
    resources: JsonObject | None = Field(None, description="Requests and limits of the step's container.")
    node_selector: dict[str, str] | None = Field(None, description="Labels that the node must have.")
    affinity: JsonObject | None = Field(None, description="Node and Pod affinity.")
    tolerations: list[JsonObject] | None = Field(None, description="Taints that the Pod tolerates.")
    topology_spread_constraints: list[JsonObject] | None = Field(None, description="How Pods spread over nodes.")
    priority_class_name: ObjectName | None = Field(None, description="The Pod's PriorityClass.")
    runtime_class_name: ObjectName | None = Field(None, description="The Pod's RuntimeClass.")
    volumes: list[Volume] = Field([], description="Volumes to mount.")
    volume_mounts: list[JsonObject] = Field([], description="Where the volumes appear in the step's container.")
    env_from: list[JsonObject] = Field([], description="Whole Secrets or ConfigMaps as variables.")
    image_pull_secrets: list[JsonObject] | None = Field(None, description="Credentials for private registries.")
    image_pull_policy: PullPolicy | None = Field(None, description="When to pull the step's image.")
    service_account_name: ObjectName | None = Field(
        None, description="Runs the Pod as this ServiceAccount, and mounts its API token. By default none is mounted."
    )
    security_context: JsonObject = Field(
        {}, description="Overrides, field by field, the Pod's default: user, group and `fsGroup` 65532."
    )
    labels: dict[str, str] = Field({}, description="Extra labels.")
    annotations: dict[str, str] = Field({}, description="Extra annotations.")
    sidecars: list[Sidecar] = Field([], description="Containers that start before the step and stop after it.")
