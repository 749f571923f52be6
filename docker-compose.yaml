# REPOSITORIES=~/src docker compose up -d
# docker compose exec regate regate up /srv/repositories/NAME
services:
  regate:
    build: .
    ports:
      - 127.0.0.1:7465:7465
    volumes:
      - data:/data
      - ${REPOSITORIES:-.}:/srv/repositories:ro
    environment:
      REGATE_ALLOWED_PROJECT_ROOTS: /srv/repositories
    init: true
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # A stop finishes the calls in flight.
    stop_grace_period: 2m
    restart: unless-stopped
    healthcheck:
      test: [CMD, regate, bundle, status]

volumes:
  data:
