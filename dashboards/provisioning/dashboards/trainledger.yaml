# For Grafana's provisioning/dashboards. Put the files of dashboards/json at `path`.
apiVersion: 1
providers:
  - name: trainledger
    type: file
    folder: trainledger
    options:
      path: /var/lib/grafana/dashboards/trainledger
