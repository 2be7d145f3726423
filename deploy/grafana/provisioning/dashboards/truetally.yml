apiVersion: 1

providers:
  - name: truetally
    folder: Truetally
    type: file
    options:
      path: /etc/grafana/dashboards
