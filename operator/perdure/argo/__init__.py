"""`perdure import argo`: turns Argo Workflows manifests into Perdure's, with their meaning, or refuses them.

From the outside in: `conversion` takes files, `workflows` makes the resources of each, `flow` orders their steps,
`templates` makes each step, `code` and `language` deal with `{{ }}`, and `source` reads the manifests.
"""
