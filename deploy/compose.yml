# deploy/make-secrets && docker compose -f deploy/compose.yml up --build --wait
name: truetally

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

x-health: &health
  interval: 5s
  timeout: 5s
  retries: 5
  start_period: 60s

services:
  postgres:
    <<: *service
    image: postgres:18
    environment:
      POSTGRES_USER: truetally
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run deploy/make-secrets}
    shm_size: 256mb
    stop_grace_period: 1m
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      <<: *health
      # Over TCP: the temporary server of the first start listens on its socket only.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, truetally]

  redis:
    <<: *service
    image: redis:8
    # It holds only what may be lost, so it writes nothing to disk.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?run deploy/make-secrets}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run deploy/make-secrets}
    healthcheck:
      <<: *health
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]

  truetally:
    <<: *service
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: [serve, --host, 0.0.0.0, --workers, "${WORKERS:-2}"]
    # Any other TRUETALLY_* setting goes in this file.
    env_file:
      - path: truetally.env
        required: false
    environment:
      TRUETALLY_DATABASE_URL: postgresql://truetally@postgres/truetally
      PGPASSWORD: ${POSTGRES_PASSWORD:?run deploy/make-secrets}
      TRUETALLY_REDIS_URL: redis://:${REDIS_PASSWORD:?run deploy/make-secrets}@redis
      TRUETALLY_OPERATOR_TOKEN: ${TRUETALLY_OPERATOR_TOKEN:?run deploy/make-secrets}
      TRUETALLY_METRICS_TOKEN: ${TRUETALLY_METRICS_TOKEN:?run deploy/make-secrets}
      TRUETALLY_SECRET_KEY: ${TRUETALLY_SECRET_KEY:?run deploy/make-secrets}
    ports: ["127.0.0.1:8080:8080"]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    # Longer than the service takes to drain.
    stop_grace_period: 40s
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}

  # Neither of these waits for the service: they must be up to report that it is not.
  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    secrets: [metrics_token]
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  grafana:
    <<: *service
    image: grafana/grafana:12.3.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run deploy/make-secrets}
      GF_SECURITY_SECRET_KEY: ${GRAFANA_SECRET_KEY:?run deploy/make-secrets}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/fleet.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
    depends_on:
      prometheus: {condition: service_healthy}

secrets:
  metrics_token:
    environment: TRUETALLY_METRICS_TOKEN

volumes:
  postgres:
  prometheus:
  grafana:
