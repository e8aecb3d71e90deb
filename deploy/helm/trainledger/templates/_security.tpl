{{- define "trainledger.podSecurityContext" -}}
{{- /* With any other policy every mount would open the private keys to the group. */}}
{{- $context := dict "runAsNonRoot" true "fsGroupChangePolicy" "OnRootMismatch" "seccompProfile" (dict "type" "RuntimeDefault") }}
{{- $openShift := toString .Values.openShift }}
{{- if not (has $openShift (list "true" "false")) }}
{{- $openShift = toString (.Capabilities.APIVersions.Has "security.openshift.io/v1") }}
{{- end }}
{{- /* OpenShift gives each namespace its own ids, and refuses a pod that asks for others. */}}
{{- if ne $openShift "true" }}
{{- $context = merge $context (dict "runAsUser" 65532 "runAsGroup" 65532 "fsGroup" 65532) }}
{{- end }}
{{- range $key, $value := .Values.podSecurityContext }}
{{- $_ := set $context $key $value }}
{{- end }}
{{- toYaml $context }}
{{- end }}
