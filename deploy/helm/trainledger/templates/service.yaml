apiVersion: v1
kind: Service
metadata: {{- include "trainledger.metadata" . | nindent 2 }}
spec:
  # A lone replica's hooks, progress reports and history stay reachable while its watches catch up.
  publishNotReadyAddresses: {{ eq (int .Values.replicas) 1 }}
  selector: {{- include "trainledger.selector" . | nindent 4 }}
  ipFamilyPolicy: PreferDualStack
  ports:
    # A mesh or a gateway would otherwise go by the port's name.
    - {name: http, port: 8080, targetPort: http, appProtocol: {{ ternary "https" "http" (not .Values.plainHttp) }}}
    - {name: https, port: 8443, targetPort: https}
