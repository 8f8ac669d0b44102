# The demo with its whole stack. Sign in to the page with the token that you choose here:
#   export TAILWATCH_TOKEN=$(openssl rand -hex 16)
#   docker compose -f deploy/compose.yml up --build
name: tailwatch
services:
  tailwatch:
    build: { context: .., dockerfile: deploy/Dockerfile }
    command: [demo, --listen, "0.0.0.0:19750"]
    environment:
      TAILWATCH_TOKEN: ${TAILWATCH_TOKEN:?choose a token of at least 8 characters}
    read_only: true
    ports: ["127.0.0.1:19750:19750"]
  prometheus:
    image: prom/prometheus:v2.53.0
    volumes:
      - ./prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./prometheus/rules.yml:/etc/prometheus/rules.yml:ro
    secrets:
      - { source: token, target: /etc/prometheus/tailwatch.token }
    ports: ["127.0.0.1:9090:9090"]
  alertmanager:
    image: prom/alertmanager:v0.27.0
    volumes: ["./alertmanager:/etc/alertmanager:ro"]
    ports: ["127.0.0.1:9093:9093"]
  grafana:
    image: grafana/grafana:11.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/book.json
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]
secrets:
  token: { environment: TAILWATCH_TOKEN }
