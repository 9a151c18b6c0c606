# The controller in a container. It starts each sandbox beside itself, on the same engine.
#
#   sandbox-browser-setup && sandbox-browser-setup controller
#   export OPENCLAW_GATEWAY_TOKEN=$(openssl rand -hex 24) DOCKER_GID=$(stat -c %g /var/run/docker.sock)
#   docker compose up -d
services:
  controller:
    image: ${CONTROLLER_IMAGE:-sandbox-browser-controller:latest}
    command: [serve, --listen, "0.0.0.0:18791"]
    environment:
      OPENCLAW_GATEWAY_TOKEN: ${OPENCLAW_GATEWAY_TOKEN:?set it to the secret for the control API}
    ports:
      - 127.0.0.1:18791:18791 # control API and MCP
      - 127.0.0.1:18792:18792 # viewers and nodes
    group_add:
      - ${DOCKER_GID:?set it to the group that owns the Docker socket}
    volumes:
      # Whoever holds this socket is root on the host. No sandbox is given it.
      - ${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
      - ./sandbox-browser.json5:/home/sandbox/.openclaw/sandbox-browser.json5:ro
      - state:/home/sandbox/.openclaw
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    # Under SELinux, a labelled container may not use the socket. Sandboxes keep their labels.
    security_opt: ["no-new-privileges:true", "label=disable"]
    restart: unless-stopped
    stop_grace_period: 30s

networks:
  default:
    # The controller also joins the sandboxes' network. Before version 28, Docker routes a container through the
    # network whose name sorts first, and cuts its connections when that changes.
    name: browser-controller

volumes:
  state:
