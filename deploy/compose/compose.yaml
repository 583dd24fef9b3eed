# Secrets come from a .env beside this file; see docs/guides/deployment.md.
name: hopgate

services:
  rabbitmq:
    image: rabbitmq:4.2
    hostname: rabbitmq # its data is stored under this name
    environment:
      RABBITMQ_DEFAULT_USER: hopgate
      RABBITMQ_DEFAULT_PASS: ${RABBITMQ_PASSWORD:?}
    volumes: ["rabbitmq:/var/lib/rabbitmq"]
    restart: unless-stopped

  gateway:
    build: ../..
    depends_on: [rabbitmq] # so that it stops first; it waits for the broker by itself
    environment:
      AMQP_URL: amqp://hopgate:${RABBITMQ_PASSWORD:?}@rabbitmq/
      ADMIN_TOKEN: ${ADMIN_TOKEN:?}
      SHOP_TOKEN: ${SHOP_TOKEN:?}
      ORDERS_KEY: ${ORDERS_KEY:?}
      BILLING_SECRET: ${BILLING_SECRET:?}
      GOMEMLIMIT: 800MiB
    mem_limit: 1g
    ports: ["127.0.0.1:8080:8080", "127.0.0.1:9090:9090"]
    volumes:
      - ./config:/etc/hopgate:ro # a mounted file would miss an editor's rename
      - outbox:/var/lib/hopgate
    stop_grace_period: 45s # longer than server.drain
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped

  billing: # prints deliveries, in place of your own service
    build: ../..
    command: [listen, --listen, ":8080"]
    healthcheck: {disable: true}

volumes:
  rabbitmq:
  outbox:
