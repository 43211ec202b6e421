# One node: docker compose -f docker/compose.yaml up
name: cordboard

services:
  cordboard:
    build: { context: .., dockerfile: docker/Dockerfile }
    command: [serve, --settings, /etc/cordboard.toml]
    network_mode: host  # SIP names its own addresses, and RTP takes thousands of ports.
    environment: [CORDBOARD_HTTP_TOKEN]
    volumes:
      - ./cordboard.toml:/etc/cordboard.toml:ro
      - data:/var/lib/cordboard
      - cache:/var/cache/cordboard
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    init: true
    restart: unless-stopped
    stop_grace_period: 320s  # A little over media.drain_s.

volumes:
  data:
  cache:
