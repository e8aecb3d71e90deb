# For Grafana's provisioning/datasources, unless it has a Prometheus already. Grafana fills in the variable.
apiVersion: 1
datasources:
  - name: Prometheus
    type: prometheus
    access: proxy
    url: $PROMETHEUS_URL
