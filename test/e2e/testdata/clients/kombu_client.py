"""A Kombu program with an exchange and queues of its own.

kombu_client.py <broker URL> declare            declares the exchange shop and its priority queue
kombu_client.py <broker URL> consume <count>    prints so many messages from that queue, as JSON
kombu_client.py <broker URL> publish            puts a plain and a compressed order into erp:orders
"""

import json
import sys

from kombu import Connection, Exchange, Queue

jobs = Queue("shop.jobs", Exchange("shop", type="direct"), routing_key="jobs", max_priority=9)
orders = Queue("erp:orders", Exchange("erp", type="direct"), routing_key="orders")


def declare(connection):
    jobs(connection).declare()


def consume(connection, count):
    seen = []

    def note(body, message):
        seen.append({
            "body": body,
            "contentType": message.content_type,
            "priority": message.properties.get("priority"),
            "expiration": message.properties.get("expiration"),
            "deliveryMode": message.properties.get("delivery_mode"),
            "headers": message.headers,
        })
        message.ack()

    with connection.Consumer(jobs, callbacks=[note], accept=["json"]):
        while len(seen) < int(count):
            connection.drain_events()
    print(json.dumps(seen))


def publish(connection):
    producer = connection.Producer(exchange=orders.exchange, routing_key=orders.routing_key, serializer="json")
    for compression in None, "gzip":
        producer.publish({"city": "Zürich", "compression": compression}, compression=compression, declare=[orders])


url, command, *arguments = sys.argv[1:]
with Connection(url, transport_options={"confirm_publish": True}) as connection:
    {"declare": declare, "consume": consume, "publish": publish}[command](connection, *arguments)
