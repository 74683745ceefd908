apiVersion: 1
providers:
  - name: casestream
    type: file
    options: {path: /etc/grafana/dashboards}
