apiVersion: 1

datasources:
  - name: Prometheus
    uid: truetally-prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    jsonData:
      # The scrape interval. Grafana sizes the windows of rates by it.
      timeInterval: 30s
      # Grafana evaluates the same rules itself, and would list each of them twice.
      manageAlerts: false
