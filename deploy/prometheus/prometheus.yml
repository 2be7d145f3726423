global:
  scrape_interval: 30s

rule_files:
  - rules.yml

scrape_configs:
  # The rules look for this job name.
  - job_name: truetally
    authorization:
      credentials_file: /run/secrets/metrics_token
    # List each replica, never a load balancer: each counts its own requests.
    static_configs:
      - targets: ["truetally:8080"]
