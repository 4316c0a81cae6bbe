# Needs tls.crt, tls.key and token in deploy/secrets: see docs/deployment.md.
#   docker compose -f deploy/compose.yaml up --wait evidax        (or evidax-gpu)
name: evidax

x-server: &server
  environment:
    EVIDAX_TLS_CERT: /run/secrets/tls.crt
    EVIDAX_TLS_KEY: /run/secrets/tls.key
    EVIDAX_TOKEN_FILE: /run/secrets/token
    EVIDAX_METRICS_HOST: 0.0.0.0
    EVIDAX_DRAIN_SECONDS: "60"
  stop_grace_period: 70s # longer than the drain
  ports:
    - ${EVIDAX_PUBLISH:-127.0.0.1:50051}:50051
    - 127.0.0.1:9464:9464
  secrets: [tls.crt, tls.key, token]
  volumes:
    - cache:/var/cache/evidax
  tmpfs: [/tmp]
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

services:
  evidax:
    <<: *server
    image: evidax:0.1.0
    build: { context: .., dockerfile: deploy/Dockerfile, target: cpu }
    mem_limit: 6g

  evidax-gpu:
    <<: *server
    profiles: [gpu]
    image: evidax:0.1.0-cuda
    build: { context: .., dockerfile: deploy/Dockerfile, target: cuda }
    mem_limit: 12g
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: 1, capabilities: [gpu] }

secrets:
  tls.crt: { file: secrets/tls.crt }
  tls.key: { file: secrets/tls.key }
  token: { file: secrets/token }

volumes:
  cache:
