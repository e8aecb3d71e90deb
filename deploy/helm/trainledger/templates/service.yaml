apiVersion: v1
kind: Service
metadata: {{- include "trainledger.metadata" . | nindent 2 }}
spec:
  # Hooks, progress reports and history stay reachable while the watches catch up.
  publishNotReadyAddresses: true
  selector: {{- include "trainledger.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
    - {name: https, port: 8443, targetPort: https}
