# TICNN_API_KEY=... PHOTOS=/path/to/photos docker compose up
# With a GPU: docker compose --profile gpu up api-gpu index-gpu

x-cpu: &cpu
  build: { context: ., target: cpu }
  environment:
    TICNN_API_KEY: ${TICNN_API_KEY:?Set TICNN_API_KEY to a long random secret}
    TICNN_READ_KEY: ${TICNN_READ_KEY:-}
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

volumes:
  data:
