# yaml-language-server: $schema=../../../routes.schema.json
server:
  listen: ":8080"
  drain: 30s
admin:
  listen: ":9090"
  token: ${ADMIN_TOKEN}
broker:
  url: ${AMQP_URL}
outbox:
  path: /var/lib/hopgate/outbox.db
clients:
  shop:
    token: ${SHOP_TOKEN}
    publish: [order.*]
encryption:
  orders:
    keys: {k1: "${ORDERS_KEY}"}
messages:
  order.created: {encryption: orders, outbox: true}
subscriptions:
  billing:
    messages: [order.created]
    url: http://billing:8080/billing
    secret: ${BILLING_SECRET}
