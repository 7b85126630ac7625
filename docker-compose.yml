# TICNN_API_KEY=... PHOTOS=/path/to/photos docker compose up
# With a GPU: docker compose --profile gpu up api-gpu index-gpu
# On PostgreSQL: POSTGRES_PASSWORD=... docker compose --profile replicas up proxy

x-cpu: &cpu
  build: { context: ., target: cpu }
  environment: &settings
    TICNN_API_KEY: ${TICNN_API_KEY:?Set TICNN_API_KEY to a long random secret}
    TICNN_READ_KEY: ${TICNN_READ_KEY:-}
    # These are passed on from the shell or .env, and stay unset otherwise.
    TICNN_LIGHT:
    TICNN_RERANK:
    TICNN_SEARCH_LOG:
    TICNN_CORS_ORIGINS:
    TICNN_TRUSTED_PROXIES:
    TICNN_FEED_HOSTS:
    TICNN_FEED_SYNC_SECONDS:
    TZ: # for the times of videos that do not say where they were taken
  volumes:
    - data:/data
    - ${PHOTOS:-./photos}:/photos:ro
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-gpu: &gpu
  build: { context: ., target: gpu }
  profiles: [gpu]
  deploy:
    resources:
      reservations:
        devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

x-api: &api
  ports: ["${PORT:-8000}:8000"]
  restart: unless-stopped
  stop_grace_period: 40s

x-index: &index
  command: [index, /photos]
  healthcheck: { disable: true }

services:
  api:
    <<: [*api, *cpu]
  index:
    <<: [*index, *cpu]
  api-gpu:
    <<: [*api, *gpu, *cpu]
  index-gpu:
    <<: [*index, *gpu, *cpu]

  postgres:
    image: pgvector/pgvector:0.8.6-pg18
    profiles: [replicas]
    command: [postgres, -c, shared_buffers=1GB]
    environment:
      POSTGRES_USER: ticnn
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-} # it refuses to start without one
    volumes: ["postgres:/var/lib/postgresql"]
    shm_size: 2gb # a parallel build of the graph takes up to TICNN_INDEX_MEMORY of it
    healthcheck:
      # Over TCP: while it sets itself up, it listens only on a socket file.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, ticnn]
      interval: 2s
      retries: 60
    restart: unless-stopped
  replica:
    <<: *cpu
    profiles: [replicas]
    command: [serve, /photos]
    environment:
      <<: *settings
      TICNN_COLLECTION: postgresql://ticnn@postgres/ticnn
      TICNN_TRUSTED_PROXIES: "*" # only the proxy reaches a replica
      PGPASSWORD: ${POSTGRES_PASSWORD:-}
    depends_on:
      postgres: { condition: service_healthy }
    deploy: { replicas: 2 }
    restart: unless-stopped
    stop_grace_period: 40s
  proxy:
    image: nginxinc/nginx-unprivileged:1.28-alpine
    profiles: [replicas]
    ports: ["${PORT:-8000}:8080"]
    volumes: ["./proxy.conf:/etc/nginx/conf.d/default.conf:ro"]
    depends_on: [replica]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped

volumes:
  data:
  postgres:
