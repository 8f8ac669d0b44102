apiVersion: 1
providers:
  - name: tailwatch
    type: file
    options:
      path: /etc/grafana/dashboards
