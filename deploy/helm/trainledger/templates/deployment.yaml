{{- $name := include "trainledger.name" . }}
{{- $givenCertificate := .Values.tls.existingSecret }}
{{- $postgres := .Values.postgres }}
{{- $needsVolume := include "trainledger.needsVolume" . }}
{{- $several := gt (int .Values.replicas) 1 }}
{{- $probed := ternary "port: https, scheme: HTTPS" "port: http, scheme: HTTP" (not .Values.plainHttp) }}
{{- if and $several $needsVolume }}
{{- fail "several replicas need postgres.existingSecret and tls.existingSecret: they share one store and one certificate" }}
{{- end }}
{{- /* Helm takes the rights away before it stops the pod, which needs them to hand its jobs back. */}}
{{- with and (not (has "trainjobs" .Values.manage)) (lookup "apps/v1" "Deployment" .Release.Namespace $name) }}
{{- if and .spec.replicas (regexMatch "--manage=[a-z,]*trainjobs" (toJson .spec.template.spec.containers)) }}
{{- fail (printf "TrainJobs are handed back first: kubectl -n %s scale deployment/%s --replicas=0, and wait for the pods to go" $.Release.Namespace $name) }}
{{- end }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "trainledger.metadata" . | nindent 2 }}
spec:
  replicas: {{ int .Values.replicas }}
  {{- if $needsVolume }}
  # The volume has one writer.
  strategy: {type: Recreate}
  {{- else }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  {{- end }}
  selector:
    matchLabels: {{- include "trainledger.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "trainledger.labels" . | nindent 8 }}
      annotations:
        # The patterns are read at start-up, so a change must restart the pod.
        checksum/failure-patterns: {{ toJson .Values.failurePatterns | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      # The Service's links would be TRAINLEDGER_* variables.
      enableServiceLinks: false
      # Time to leave what Kubeflow's controller needs to go on.
      terminationGracePeriodSeconds: 60
      securityContext: {{- include "trainledger.podSecurityContext" . | nindent 8 }}
      {{- if $several }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "trainledger.selector" . | nindent 14 }}
      {{- end }}
      containers:
        - name: trainledger
          {{- $image := printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | toString) }}
          image: {{ $image | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --in-cluster
            {{- if $postgres.existingSecret }}
            - --store=$(STORE_URL)
            # Where it is beside a SQLite store, so that a move to PostgreSQL keeps the TLS authority.
            - --data-dir=/var/lib/trainledger/ledger.db.d
            - --advertise=$(POD_IP)
            {{- else }}
            - --store=/var/lib/trainledger/ledger.db
            {{- end }}
            {{- with .Values.retention.age }}
            - --retain-for={{ . }}
            {{- end }}
            {{- with .Values.retention.size }}
            - --retain-size={{ . }}
            {{- end }}
            - --listen=:8080
            {{- if .Values.plainHttp }}
            - --plain-http
            {{- end }}
            - --stall-after={{ .Values.stallAfter }}
            {{- if .Values.recovery }}
            - --recovery
            {{- end }}
            {{- range .Values.namespaces }}
            - --namespace={{ . }}
            {{- end }}
            {{- with .Values.metricLabels }}
            - --metric-label={{ join "," . }}
            {{- end }}
            {{- if not .Values.followOutput }}
            - --no-follow-output
            {{- end }}
            {{- with .Values.outputSize }}
            - --output-size={{ . }}
            {{- end }}
            {{- with .Values.jobOutputSize }}
            - --job-output-size={{ . }}
            {{- end }}
            {{- if .Values.failurePatterns }}
            - --failure-patterns=/etc/trainledger/patterns/failure-patterns.yaml
            {{- end }}
            - --tls-listen=:8443
            - --tls-url=https://{{ $name }}.{{ .Release.Namespace }}.svc:8443
            {{- if $givenCertificate }}
            - --tls-cert=/etc/trainledger/tls/tls.crt
            - --tls-key=/etc/trainledger/tls/tls.key
            - --tls-ca=/etc/trainledger/tls/ca.crt
            {{- end }}
            {{- if .Values.manage }}
            - --manage={{ join "," .Values.manage }}
            {{- if .Values.webhooks.enabled }}
            - --webhook-configuration={{ include "trainledger.clusterName" . }}
            {{- end }}
            {{- end }}
            {{- if without .Values.manage "experiments" "optimizationjobs" }}
            {{- with .Values.startupDeadline }}
            - --startup-deadline={{ . }}
            {{- end }}
            {{- end }}
            {{- if include "trainledger.legacyKinds" . }}
            {{- with .Values.gangScheduler }}
            - --gang-scheduler={{ . }}
            {{- end }}
            {{- end }}
            {{- with .Values.katibDbManager }}
            - {{ printf "--katib-db-manager=%s" . | quote }}
            {{- end }}
            {{- if or (has "trainjobs" .Values.manage) (has "experiments" .Values.manage) }}
            - {{ printf "--own-image=%s" $image | quote }}
            {{- end }}
            {{- if has "trainjobs" .Values.manage }}
            {{- with .Values.ttlAfterFinished }}
            - --ttl-after-finished={{ . }}
            {{- end }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
            - {name: https, containerPort: 8443}
          # A migration of a large store can take minutes.
          startupProbe:
            httpGet: {path: /healthz, {{ $probed }}}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, {{ $probed }}}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, {{ $probed }}}
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          env:
            # SQLite spills large sorts to a file, and nothing else is writable.
            - {name: SQLITE_TMPDIR, value: /var/lib/trainledger}
            {{- with $postgres.existingSecret }}
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            - name: STORE_URL
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: {{ quote $postgres.urlKey }}}
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: {{ quote $postgres.passwordKey }}, optional: true}
            {{- end }}
            {{- if $postgres.caSecret }}
            - {name: PGSSLMODE, value: verify-full}
            - {name: PGSSLROOTCERT, value: /etc/trainledger/postgres/ca.crt}
            {{- end }}
            {{- with (.Values.notify).existingSecret }}
            # A webhook's URL is its credential, so it stays off the command line.
            - name: TRAINLEDGER_NOTIFY_URL
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: {{ $.Values.notify.urlKey | default "url" | quote }}}
            {{- end }}
          volumeMounts:
            - {name: store, mountPath: /var/lib/trainledger}
            {{- if .Values.failurePatterns }}
            - {name: patterns, mountPath: /etc/trainledger/patterns, readOnly: true}
            {{- end }}
            {{- if $givenCertificate }}
            - {name: tls, mountPath: /etc/trainledger/tls, readOnly: true}
            {{- end }}
            {{- if $postgres.caSecret }}
            - {name: postgres-ca, mountPath: /etc/trainledger/postgres, readOnly: true}
            {{- end }}
      volumes:
        - name: store
          {{- if $needsVolume }}
          persistentVolumeClaim: {claimName: {{ .Values.persistence.existingClaim | default $name | quote }}}
          {{- else }}
          emptyDir: {}
          {{- end }}
        {{- with $postgres.caSecret }}
        - name: postgres-ca
          secret:
            secretName: {{ quote . }}
            items: [{key: ca.crt, path: ca.crt}]
        {{- end }}
        {{- if .Values.failurePatterns }}
        - name: patterns
          configMap: {name: {{ $name }}}
        {{- end }}
        {{- if $givenCertificate }}
        - name: tls
          secret: {secretName: {{ quote .Values.tls.existingSecret }}, defaultMode: 288} # 0440
        {{- end }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
