# The cluster of `make kind`. With two workers, a task has somewhere to go when its node is stopped.
apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
name: perdure
nodes:
  - role: control-plane
  - role: worker
  - role: worker
