{{/* Takes the root and some more labels. Their values become text, since --set makes a number of 1. */}}
{{- define "trainledger.labelsWith" -}}
{{- $labels := include "trainledger.labels" (first .) | fromYaml -}}
{{- range $key, $value := last . }}
{{- $_ := set $labels $key (toString $value) }}
{{- end -}}
{{ toYaml $labels }}
{{- end }}
