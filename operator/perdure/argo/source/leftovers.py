"""What to tell a user about a field of Argo's that has no place in the result."""

from typing import Final

_LOGS: Final = "Perdure stores the log of every step."
_PROBE: Final = "A step has no probes. Give it a timeout."
_HISTORY: Final = 'Set "retention" to say how long runs are kept.'
_NODE: Final = "A step may not reach its node. Run this Pod as a Job, from a kubernetes step."
_STORE: Final = "A copy step reaches S3, GCS, Azure, HTTP and git. Use one of those, or the store's client in a step."
_SSH: Final = "Git is reached over HTTPS. Use usernameSecret and passwordSecret, with a token as the password."
_TIME: Final = "Have that step write the time to an output parameter, and read that."
_TERMINAL: Final = "A step has no terminal."

DROPPED: Final = {
    "metrics": "Perdure exports its own metrics of every run and step.",
    "archiveLogs": _LOGS,
    "archiveLocation": "Perdure stores the log and the files of every step.",
    "artifactGC": 'Set "retention.files" to say how long files are kept.',
    "podGC": "Perdure deletes a Pod when it has finished, and keeps its log.",
    "volumeClaimGC": "A workspace is deleted when its run succeeds, or else with the Run.",
    "podDisruptionBudget": "Autoscalers leave a running step alone, but a drain evicts it.",
    "priority": "Runs take their turns in the order of their creation.",
    "executor": "Perdure's agent needs no rights of its own.",
    "successfulJobsHistoryLimit": _HISTORY,
    "failedJobsHistoryLimit": _HISTORY,
    "annotations": "It only changes what Argo shows.",
    "description": "It only changes what Argo shows.",
    "progress": "It only changes what Argo shows.",
    "labelsFrom": "A Run has the labels of its Workflow, and those that it is created with.",
    "ports": "A container can listen on any port without it.",
    "readinessProbe": "Argo does not wait for it either, except in a daemon.",
    "terminationMessagePath": _LOGS,
    "terminationMessagePolicy": _LOGS,
    "stdin": _TERMINAL,
    "tty": _TERMINAL,
    "readOnlyRootFilesystem": "The step can write to its container's file system.",
    "enableServiceLinks": "A step gets no variables for Services. Use their DNS names.",
    "createBucketIfNotPresent": "Create the bucket before the first run.",
    "recurseMode": "The files of a folder keep the modes that they were saved with.",
    "depth": "The whole history is fetched.",
    "singleBranch": "The whole history is fetched.",
    "fetch": "A copy step fetches the ref that it is given.",
}
"""These only decorate, or Perdure does their job in a way of its own."""

REFUSED: Final = {
    "daemon": "Make the server a sidecar of the step that uses it, or a Deployment that a kubernetes step creates.",
    "plugin": "Perdure has no plugins. Do its work in a container, or with an http step.",
    "executorPlugins": "Perdure has no plugins. Do their work in a container, or with an http step.",
    "data": "List and filter the objects in a script.",
    "hostPath": _NODE,
    "hostNetwork": _NODE,
    "hostPID": _NODE,
    "privileged": _NODE,
    "add": "A step cannot gain capabilities. Run this Pod as a Job, from a kubernetes step.",
    "allowPrivilegeEscalation": "A step cannot gain privileges. Run it as the user that it needs.",
    "nfs": "Put the share in a PersistentVolume, and mount a claim of that.",
    "livenessProbe": _PROBE,
    "startupProbe": _PROBE,
    "lifecycle": "Do that work in the step's script.",
    "artifactory": _STORE,
    "hdfs": _STORE,
    "oss": _STORE,
    "sshPrivateKeySecret": _SSH,
    "insecureSkipVerify": "Certificates are always checked. Name the authority in SSL_CERT_FILE.",
    "oauth2": "Fetch the token and the file in a script.",
    "clientCert": "Fetch the file in a script.",
    "database": "A lock holds within one namespace. Use a mutex, or a semaphore from a ConfigMap.",
    "when": "A schedule has no condition. Put it on the workflow's first step.",
    "stopStrategy": "A schedule does not stop by itself. Remove it, and suspend the trigger from an alert.",
    "manifestFrom": 'Write the object in "manifest".',
    "shutdown": "This workflow was being stopped. Remove the field.",
}

UNAVAILABLE: Final = {
    "ip": "A step has no address that others can reach. Make it a sidecar, or give it a Service.",
    "id": 'Use "pod.name" within that step, and pass it on as an output parameter.',
    "startedAt": _TIME,
    "finishedAt": _TIME,
    "hostNodeName": "Have that step read spec.nodeName from a fieldRef, and write it to an output parameter.",
    "retries": "Every attempt has the same Pod and arguments, so only a script can read it, in a tag of its own. "
    "Give the step what its last attempt needs, or work the value out in the script.",
}
"""Variables, by the last part of their names."""
