# The whole stack on one machine: `docker compose up --detach --wait`. See docs/deployment.md.
name: waiting-room

services:
  waiting-room:
    build: .
    init: true
    restart: unless-stopped
    # Longer than a shutdown, which closes the sockets over a spread of time.
    stop_grace_period: 90s
    env_file:
      - path: .env
        required: false
    environment:
      WAITING_ROOM_SECRETS_DIR: /secrets
      WAITING_ROOM_PORT: 8080
      # Docker's own networks. The port is published on loopback only, so whatever connects from
      # them is a proxy on this machine.
      WAITING_ROOM_TRUSTED_PROXIES: ${WAITING_ROOM_TRUSTED_PROXIES:-172.16.0.0/12,192.168.0.0/16}
    ports:
      - 127.0.0.1:${WAITING_ROOM_PORT:-8080}:8080
    networks: [default, stores]
    volumes:
      - secrets:/secrets:ro
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ulimits:
      nofile: 262144
    depends_on:
      postgres:
        condition: service_healthy
      valkey:
        condition: service_healthy

  secrets:
    build: .
    command: [python, -m, waiting_room_admin.compose_secrets, /secrets]
    network_mode: none
    healthcheck:
      disable: true
    volumes:
      - secrets:/secrets

  postgres:
    image: postgres:18
    restart: unless-stopped
    stop_grace_period: 60s
    command: [postgres, -c, max_connections=200, -c, shared_buffers=256MB, -c, max_wal_size=2GB]
    shm_size: 256mb
    environment:
      POSTGRES_USER: waiting_room
      POSTGRES_PASSWORD_FILE: /secrets/postgres-password
    networks: [stores]
    volumes:
      - postgres:/var/lib/postgresql
      - secrets:/secrets:ro
    healthcheck:
      # Over TCP, because the image's set-up runs a temporary server on the Unix socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=waiting_room]
      interval: 2s
      start_period: 120s
    depends_on:
      secrets:
        condition: service_completed_successfully

  valkey:
    image: valkey/valkey:9
    restart: unless-stopped
    stop_grace_period: 60s
    command:
      - valkey-server
      - /secrets/valkey.conf
      - --appendonly
      - "yes"
      - --appendfsync
      - everysec
      - --maxmemory-policy
      - noeviction
    networks: [stores]
    volumes:
      - valkey:/data
      - secrets:/secrets:ro
    healthcheck:
      test:
        - CMD-SHELL
        - REDISCLI_AUTH=$$(cat /secrets/valkey-password) valkey-cli ping | grep -q PONG
      interval: 2s
      start_period: 120s
    depends_on:
      secrets:
        condition: service_completed_successfully

  traefik:
    profiles: [traefik]
    image: traefik:v3
    restart: unless-stopped
    command:
      - --entrypoints.web.address=:80
      # The route is a file, so Traefik needs no access to Docker's socket.
      - --providers.file.filename=/etc/traefik/route.yaml
      - --global.checknewversion=false
    configs:
      - source: route
        target: /etc/traefik/route.yaml
    ports:
      - ${TRAEFIK_PORT:-80}:80
    ulimits:
      nofile: 262144
    depends_on:
      waiting-room:
        condition: service_healthy

configs:
  route:
    content: |
      http:
        routers:
          waiting-room:
            rule: Host(`${TRAEFIK_HOST:-localhost}`)
            service: waiting-room
        services:
          waiting-room:
            loadBalancer:
              servers:
                - url: http://waiting-room:8080

networks:
  stores:
    internal: true

volumes:
  postgres:
  secrets:
  valkey:
