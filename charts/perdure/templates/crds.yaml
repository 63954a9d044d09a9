{{- /* Templates, because Helm never upgrades what is in crds/. Each is annotated to survive an uninstall. */ -}}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
---
{{ $.Files.Get $path }}
{{- end }}
