# Two nodes on one PostgreSQL, behind a balancer at http://127.0.0.1:8080. See docs/postgresql.md.
name: technocore

x-node: &node
  build: ..
  restart: unless-stopped
  # Longer than the server's drain.
  stop_grace_period: 15s
  environment:
    CHAT_DATABASE_URL: postgres://technocore@database/technocore?sslmode=disable
    # Outside the URL, a password needs no percent-encoding.
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?choose a password for the database, and keep it}
    CHAT_CLIENT_IP_HEADER: x-forwarded-for
    # Unset, this is a team's server that takes tokens. A public one needs CHAT_PROFILE=public and CHAT_ACCESS=open.
    CHAT_PROFILE:
    CHAT_ACCESS: ${CHAT_ACCESS:-token}
  depends_on:
    database:
      condition: service_healthy

services:
  database:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: technocore
      POSTGRES_PASSWORD: *password
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that sets the database up answers on the Unix socket alone.
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=technocore"]
      interval: 2s
      retries: 30

  node1: *node
  node2: *node

  balancer:
    image: haproxy:3.0
    restart: unless-stopped
    ports:
      - 127.0.0.1:8080:8080
    volumes:
      - ./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro
    depends_on: [node1, node2]

volumes:
  database:
