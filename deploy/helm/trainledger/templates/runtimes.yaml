{{- if .Values.runtimes.install }}
{{- range $path, $_ := .Files.Glob "runtimes/*.yaml" }}
---
{{ $.Files.Get $path }}
{{- end }}
{{- end }}
