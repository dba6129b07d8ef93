# PostgreSQL, two coordinators and three workers. Start it with ./up, which first writes the secrets to .env.

x-image: &image
  context: ..
  dockerfile: deploy/Dockerfile
  args: {BASE: "${TIDEMARK_BASE_IMAGE:-debian:12-slim}"}

x-confined: &confined
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 30s # longer than a drain
  logging: {driver: json-file, options: {max-size: 10m, max-file: "5"}}

x-probe: &probe {interval: 3s, timeout: 3s, retries: 3, start_period: 30s}

x-tidemark: &tidemark
  <<: *confined
  image: ${TIDEMARK_IMAGE:-tidemark}
  extra_hosts: ["host.docker.internal:host-gateway"]

x-user-url: &user-url postgres://tidemark_user:${USER_PASSWORD:?run deploy/up}@postgres/postgres

x-coordinator: &coordinator
  <<: *tidemark
  # Only these containers share the network, and RPC is published on loopback alone.
  command: [coordinator, "--listen=0.0.0.0:7420", "--worker-listen=0.0.0.0:7421", --private-network]
  environment:
    TIDEMARK_DATABASE_URL: postgres://tidemark_coordinator:${COORDINATOR_PASSWORD:?}@postgres/postgres
    TIDEMARK_TOKEN: ${TIDEMARK_TOKEN:?}
    TIDEMARK_CLUSTER_KEY: ${TIDEMARK_CLUSTER_KEY:?}
    TIDEMARK_SECRET_KEY: ${TIDEMARK_SECRET_KEY:?}
    TIDEMARK_LOG_FORMAT: json
  healthcheck: {<<: *probe, test: [CMD, curl, -fsS, --noproxy, "*", "http://127.0.0.1:7420/healthz"]}

services:
  postgres:
    <<: *confined
    image: ${TIDEMARK_IMAGE:-tidemark}-postgres
    build: {<<: *image, target: postgres}
    command: [-c, "max_connections=${POSTGRES_MAX_CONNECTIONS:-200}",
              -c, "shared_buffers=${POSTGRES_SHARED_BUFFERS:-256MB}", -c, max_wal_size=4GB]
    environment:
      COORDINATOR_PASSWORD: ${COORDINATOR_PASSWORD:?}
      USER_PASSWORD: ${USER_PASSWORD:?}
    shm_size: 1gb
    volumes: ["data:/var/lib/postgresql"]
    healthcheck: {<<: *probe, test: [CMD, pg_isready, -q]}

  coordinator1:
    <<: *coordinator
    build: {<<: *image, target: tidemark}
    ports: ["127.0.0.1:${TIDEMARK_PORT_1:-7420}:7420"]

  coordinator2:
    <<: *coordinator
    ports: ["127.0.0.1:${TIDEMARK_PORT_2:-7430}:7420"]

  worker:
    <<: *tidemark
    command: [worker, "--coordinator=coordinator1:7421,coordinator2:7421", "--slots=${TIDEMARK_SLOTS:-4}",
              --health-file=/tmp/joined, --connectors=/connectors, --files=/files]
    volumes: ["${TIDEMARK_CONNECTORS:-connectors}:/connectors:ro", "${TIDEMARK_FILES:-files}:/files"]
    environment:
      TIDEMARK_DATABASE_URL: *user-url
      TIDEMARK_CLUSTER_KEY: ${TIDEMARK_CLUSTER_KEY:?}
      TIDEMARK_LOG_FORMAT: json
    deploy: {replicas: "${TIDEMARK_WORKERS:-3}"}
    healthcheck: {<<: *probe, test: [CMD-SHELL, "find /tmp/joined -newermt '-5 seconds' | grep -q ."]}

  # What ./tidemark runs.
  cli:
    <<: *tidemark
    profiles: [cli]
    restart: "no"
    environment:
      TIDEMARK_URL: http://coordinator1:7420,http://coordinator2:7420
      TIDEMARK_TOKEN: ${TIDEMARK_TOKEN:?}
      TIDEMARK_DATABASE_URL: *user-url
      PSQL_PAGER: ""

volumes:
  data:
  connectors: # empty, unless the variables above name folders in their place
  files:
