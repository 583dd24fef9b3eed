# What may be published, and who receives it. "gateway check" validates this file.

broker:
  url: ${AMQP_URL}

history: {keep: 7d}               # for "gateway trace" and the console

encryption:
  orders:
    keys: {k1: "${ORDERS_KEY}"}   # gateway keygen symmetric

messages:
  order.created:                  # POST /publish/order.created
    encryption: orders

subscriptions:
  billing:
    messages: [order.created]
    url: http://127.0.0.1:9000/billing
    secret: ${BILLING_SECRET}     # gateway keygen webhook
