apiVersion: 1
providers:
  - name: regretd
    type: file
    options:
      path: /etc/grafana/dashboards
