# yaml-language-server: $schema=../../routes.schema.json
server:
  listen: ":8080"
  drain: 30s
admin:
  listen: ":9090"
  token: ${file:/run/secrets/hopgate/ADMIN_TOKEN}
broker:
  url: ${file:/run/secrets/hopgate/AMQP_URL}
clients:
  shop:
    token: ${file:/run/secrets/hopgate/SHOP_TOKEN}
    publish: [order.*]
encryption:
  orders:
    keys: {k1: "${file:/run/secrets/hopgate/ORDERS_KEY}"}
messages:
  order.created: {encryption: orders}
subscriptions:
  billing:
    messages: [order.created]
    url: http://billing/billing
    secret: ${file:/run/secrets/hopgate/BILLING_SECRET}
