openapi: 3.0.3
info:
  title: Hopgate
  version: "1"
  description: |
    Publish events to RabbitMQ over HTTP. A message answered with 202 is delivered to
    each subscribed webhook, or dead-lettered with a reason.

    Every error is an RFC 9457 problem document. Its `code` is stable, and its `detail`
    names the cause and the remedy. A slash at the end of a path changes nothing.
tags:
  - {name: admin, description: "Served on `admin.listen`. All other routes are on `server.listen`."}
paths:
  /publish/{message}:
    post:
      operationId: publish
      summary: Publish one event
      description: A message with a `source` takes its provider's signature or token in place of a client's credential.
      security: [{token: []}, {basic: []}, {}]
      parameters:
        - $ref: "#/components/parameters/message"
        - $ref: "#/components/parameters/traceparent"
        - $ref: "#/components/parameters/tracestate"
        - $ref: "#/components/parameters/correlationId"
        - $ref: "#/components/parameters/causationId"
        - $ref: "#/components/parameters/conversationId"
        - $ref: "#/components/parameters/requestId"
        - $ref: "#/components/parameters/context"
        - $ref: "#/components/parameters/idempotencyKey"
        - $ref: "#/components/parameters/delay"
        - $ref: "#/components/parameters/deliverAt"
        - $ref: "#/components/parameters/contentEncoding"
      requestBody:
        description: |
          Webhooks get these bytes unchanged. Unless the message has `content: any`, they
          must be JSON, whatever the `Content-Type` says.
        content:
          application/json: {schema: {}}
          "*/*": {schema: {type: string, format: binary}}
      responses:
        "200":
          description: |
            Only for a message with a `source`, and never to a client: the answer to a provider's handshake, or
            what some providers expect in place of a 202. Its body depends on the provider.
        "202":
          description: The broker has confirmed the message, or the outbox has it on disk.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Receipt"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "405": {$ref: "#/components/responses/MethodNotAllowed"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedEncoding"}
        "422": {$ref: "#/components/responses/Unprocessable"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/NotPublished"}
        "504": {$ref: "#/components/responses/OutcomeUnknown"}
    get:
      operationId: verifySubscription
      summary: "The handshake of `provider: meta`"
      parameters:
        - $ref: "#/components/parameters/message"
        - {name: hub.mode, in: query, required: true, schema: {type: string, enum: [subscribe]}}
        - {name: hub.verify_token, in: query, required: true, description: The message's `source.verify_token`., schema: {type: string}}
        - {name: hub.challenge, in: query, required: true, schema: {type: string, maxLength: 512}}
      responses:
        "200":
          description: The challenge.
          content:
            text/plain: {schema: {type: string}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "405": {$ref: "#/components/responses/MethodNotAllowed"}
        "422": {$ref: "#/components/responses/Unprocessable"}
    options:
      operationId: allowEvents
      summary: The handshake of CloudEvents webhooks
      parameters:
        - $ref: "#/components/parameters/message"
      responses:
        "200": {$ref: "#/components/responses/DeliveriesAllowed"}
  /publish/{message}/batch:
    post:
      operationId: publishBatch
      summary: Publish up to 1,000 events, in order
      description: All are validated before any is published, so after a 4xx none was.
      security: [{token: []}, {basic: []}, {}]
      parameters:
        - $ref: "#/components/parameters/message"
        - $ref: "#/components/parameters/traceparent"
        - $ref: "#/components/parameters/tracestate"
        - $ref: "#/components/parameters/correlationId"
        - $ref: "#/components/parameters/causationId"
        - $ref: "#/components/parameters/conversationId"
        - $ref: "#/components/parameters/requestId"
        - $ref: "#/components/parameters/context"
        - $ref: "#/components/parameters/idempotencyKey"
        - $ref: "#/components/parameters/delay"
        - $ref: "#/components/parameters/deliverAt"
        - $ref: "#/components/parameters/contentEncoding"
      requestBody:
        description: A JSON array or JSON Lines, of at most 16 MiB.
        required: true
        content:
          application/json: {schema: {type: array, maxItems: 1000, items: {}}}
          application/cloudevents-batch+json: {schema: {type: array, maxItems: 1000, items: {type: object, additionalProperties: true}}}
          application/x-ndjson: {schema: {type: string}}
      responses:
        "202":
          description: The broker has confirmed every event.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Results"}
        "207":
          description: Some or all of the events failed. Their results have an `error`.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Results"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "405": {$ref: "#/components/responses/MethodNotAllowed"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedEncoding"}
        "422": {$ref: "#/components/responses/Unprocessable"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/NotPublished"}
    options:
      operationId: allowBatches
      summary: The handshake of CloudEvents webhooks
      parameters:
        - $ref: "#/components/parameters/message"
      responses:
        "200": {$ref: "#/components/responses/DeliveriesAllowed"}
  /request/{message}:
    post:
      operationId: request
      summary: Send a request, and wait for its reply
      description: For a message with `reply`. It is tried once.
      security: [{token: []}, {basic: []}, {}]
      parameters:
        - $ref: "#/components/parameters/message"
        - $ref: "#/components/parameters/traceparent"
        - $ref: "#/components/parameters/tracestate"
        - $ref: "#/components/parameters/correlationId"
        - $ref: "#/components/parameters/causationId"
        - $ref: "#/components/parameters/conversationId"
        - $ref: "#/components/parameters/requestId"
        - $ref: "#/components/parameters/context"
        - $ref: "#/components/parameters/idempotencyKey"
        - $ref: "#/components/parameters/contentEncoding"
        - {name: timeout, in: query, description: "Shortens the wait, as in `5s`.", schema: {type: string}}
      requestBody:
        content:
          application/json: {schema: {}}
          "*/*": {schema: {type: string, format: binary}}
      responses:
        "200":
          description: The reply's body, with its content type.
          content:
            "*/*": {}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "405": {$ref: "#/components/responses/MethodNotAllowed"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedEncoding"}
        "422": {$ref: "#/components/responses/Unprocessable"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/NotPublished"}
        "502":
          description: The responder failed, or its reply does not open.
          content:
            application/problem+json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/Problem"
                  - properties: {code: {enum: [request_failed]}}
        "504":
          description: No reply came in time, or the connection was lost first. The request may have been handled.
          content:
            application/problem+json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/Problem"
                  - required: [id]
                    properties:
                      code: {enum: [request_timeout, outcome_unknown]}
                      id: {type: string, format: uuid}
  /healthz:
    get:
      operationId: health
      summary: Whether the process is alive
      responses:
        "200":
          description: Alive, with or without a broker.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Status"}
  /readyz:
    get:
      operationId: ready
      summary: Whether this replica can take publishes
      parameters:
        - name: all
          in: query
          description: With any value or none, being able to spool is not enough, and every exchange and subscription must be working too.
          allowEmptyValue: true
          schema: {type: string}
      responses:
        "200":
          description: It is connected to a node that confirms and is not blocked, or it can spool.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Status"}
        "503":
          description: Not ready. The detail says why.
          headers:
            Retry-After: {required: true, schema: {type: integer}}
          content:
            application/problem+json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/Problem"
                  - properties: {code: {enum: [not_ready]}}
  /openapi.yaml:
    get:
      operationId: contract
      summary: This document
      responses:
        "200":
          description: The contract.
          content:
            application/yaml: {schema: {type: object, additionalProperties: true}}
  /api/status:
    get:
      operationId: status
      tags: [admin]
      summary: The state of this replica or of the fleet, and the queues' depths
      description: For the fleet, counts and rates are sums, and each subscription has the worst of its states.
      security: [{adminToken: []}, {}]
      parameters:
        - $ref: "#/components/parameters/scope"
      responses:
        "200":
          description: The report.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Report"}
        default: {$ref: "#/components/responses/AdminProblem"}
  /api/trace:
    get:
      operationId: trace
      tags: [admin]
      summary: What happened to a message, on every replica
      description: Give `id` or `correlation`. Without `history` in the routes file, the answer is 404.
      security: [{adminToken: []}, {}]
      parameters:
        - {name: id, in: query, description: A message's id., schema: {type: string}}
        - {name: correlation, in: query, description: A correlation id., schema: {type: string}}
        - {name: since, in: query, description: "Search only since `90m` or `2d` ago, or since an RFC 3339 time.", schema: {type: string}}
        - {name: full, in: query, description: Search on after every subscription has finished with the message., schema: {type: boolean}}
        - {name: decrypt, in: query, description: Adds the text of kept responses. This is logged., schema: {type: boolean}}
      responses:
        "200":
          description: The records, which may be none, and the time that the search has covered.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Trace"}
        default: {$ref: "#/components/responses/AdminProblem"}
  /api/topology:
    get:
      operationId: topology
      tags: [admin]
      summary: RabbitMQ definitions for the running routes
      security: [{adminToken: []}, {}]
      responses:
        "200":
          description: Exchanges, queues, bindings, and the policies that shield the queues.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Definitions"}
        default: {$ref: "#/components/responses/AdminProblem"}
  /api/messages/{message}/explain:
    post:
      operationId: explain
      tags: [admin]
      summary: Where an event would go
      description: The body and headers are those of a publish. Without a body, the answer is about any event.
      security: [{adminToken: []}, {}]
      parameters:
        - $ref: "#/components/parameters/message"
        - $ref: "#/components/parameters/traceparent"
        - $ref: "#/components/parameters/tracestate"
        - $ref: "#/components/parameters/correlationId"
        - $ref: "#/components/parameters/causationId"
        - $ref: "#/components/parameters/conversationId"
        - $ref: "#/components/parameters/requestId"
        - $ref: "#/components/parameters/context"
        - $ref: "#/components/parameters/idempotencyKey"
        - $ref: "#/components/parameters/delay"
        - $ref: "#/components/parameters/deliverAt"
        - $ref: "#/components/parameters/contentEncoding"
      requestBody:
        description: The event.
        content:
          application/json: {schema: {}}
          "*/*": {schema: {type: string, format: binary}}
      responses:
        "200":
          description: A dry run. Nothing was sent.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Explanation"}
        default: {$ref: "#/components/responses/AdminProblem"}
  /api/subscriptions/{subscription}/pause:
    post:
      operationId: pause
      tags: [admin]
      summary: Pause a subscription on this replica, or on all
      security: [{adminToken: []}, {}]
      parameters:
        - $ref: "#/components/parameters/subscription"
        - $ref: "#/components/parameters/scope"
      responses:
        "200":
          description: It takes no more messages.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Pause"}
        default: {$ref: "#/components/responses/AdminProblem"}
  /api/subscriptions/{subscription}/resume:
    post:
      operationId: resume
      tags: [admin]
      summary: Resume a subscription on this replica, or on all
      security: [{adminToken: []}, {}]
      parameters:
        - $ref: "#/components/parameters/subscription"
        - $ref: "#/components/parameters/scope"
      responses:
        "200":
          description: It takes messages again, unless `paused_by` says what still holds it.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Pause"}
        default: {$ref: "#/components/responses/AdminProblem"}
  /api/subscriptions/{subscription}/replay:
    post:
      operationId: replayRetained
      tags: [admin]
      summary: Send retained messages to this subscription alone
      description: |
        They go by its bindings and filter, in order and with their ids, and pass its dedup.
        Hanging up stops it. A replica runs two at a time, and answers `overloaded` to a third.
      security: [{adminToken: []}, {}]
      parameters:
        - $ref: "#/components/parameters/subscription"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Replay"}
      responses:
        "200":
          description: It has begun. Each line is a `ReplayProgress`, and the last has `finished` or `error`.
          content:
            application/x-ndjson:
              schema: {type: array, items: {$ref: "#/components/schemas/ReplayProgress"}}
        default: {$ref: "#/components/responses/AdminProblem"}
  /api/subscriptions/{subscription}/dead-letters:
    get:
      operationId: listDeadLetters
      tags: [admin]
      summary: Count, group and list dead letters
      security: [{adminToken: []}, {}]
      parameters:
        - $ref: "#/components/parameters/subscription"
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/cause"
        - $ref: "#/components/parameters/code"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/fingerprint"
        - $ref: "#/components/parameters/search"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/order"
        - $ref: "#/components/parameters/after"
      responses:
        "200":
          description: Looking removes none.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Listing"}
        default: {$ref: "#/components/responses/AdminProblem"}
  /api/subscriptions/{subscription}/dead-letters/show:
    get:
      operationId: showDeadLetter
      tags: [admin]
      summary: Show the first selected dead letter
      security: [{adminToken: []}, {}]
      parameters:
        - $ref: "#/components/parameters/subscription"
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/cause"
        - $ref: "#/components/parameters/code"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/fingerprint"
        - $ref: "#/components/parameters/search"
        - {name: decrypt, in: query, description: Adds the body and the text of a kept response. This is logged., schema: {type: boolean}}
      responses:
        "200":
          description: The dead letter.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Detail"}
        default: {$ref: "#/components/responses/AdminProblem"}
  /api/subscriptions/{subscription}/dead-letters/replay:
    post:
      operationId: replayDeadLetters
      tags: [admin]
      summary: Send dead letters to their subscription again
      description: Hanging up stops it, and loses none.
      security: [{adminToken: []}, {}]
      parameters:
        - $ref: "#/components/parameters/subscription"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Change"}
      responses:
        "200":
          description: How many were replayed.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Progress"}
        default: {$ref: "#/components/responses/AdminProblem"}
  /api/subscriptions/{subscription}/dead-letters/purge:
    post:
      operationId: purgeDeadLetters
      tags: [admin]
      summary: Delete dead letters for good
      security: [{adminToken: []}, {}]
      parameters:
        - $ref: "#/components/parameters/subscription"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Change"}
      responses:
        "200":
          description: How many were deleted.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Progress"}
        default: {$ref: "#/components/responses/AdminProblem"}
  /api/subscriptions/{subscription}/retries:
    get:
      operationId: listRetries
      tags: [admin]
      summary: Count, group and list the messages that wait in retry tiers
      security: [{adminToken: []}, {}]
      parameters:
        - $ref: "#/components/parameters/subscription"
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/cause"
        - $ref: "#/components/parameters/code"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/fingerprint"
        - $ref: "#/components/parameters/search"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/order"
        - $ref: "#/components/parameters/after"
      responses:
        "200":
          description: Looking removes none.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Listing"}
        default: {$ref: "#/components/responses/AdminProblem"}
  /api/subscriptions/{subscription}/retries/now:
    post:
      operationId: retryNow
      tags: [admin]
      summary: End the wait of messages in retry tiers
      description: They keep their count of attempts. Hanging up stops it, and loses none.
      security: [{adminToken: []}, {}]
      parameters:
        - $ref: "#/components/parameters/subscription"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Change"}
      responses:
        "200":
          description: How many were sent to the subscription's queue.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Progress"}
        default: {$ref: "#/components/responses/AdminProblem"}
  /metrics:
    get:
      operationId: metrics
      tags: [admin]
      summary: Metrics for Prometheus
      responses:
        "200":
          description: They need no token.
          content:
            text/plain: {schema: {type: string}}
  /:
    get:
      operationId: console
      tags: [admin]
      summary: The console, which asks for the token if there is one
      responses:
        "200":
          description: A page without data.
          content:
            text/html: {schema: {type: string, format: binary}}
        default: {$ref: "#/components/responses/AdminProblem"}
components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: |
        A client's token, or a JWT of its issuer. Whenever the routes file has `clients`, a request needs this,
        Basic authentication, or a client's TLS certificate.
    basic:
      type: http
      scheme: basic
      description: A client's token, or its JWT, as the password. The user name is ignored.
    adminToken:
      type: http
      scheme: bearer
      description: Needed whenever the routes file has `admin.token`.
  parameters:
    subscription:
      {name: subscription, in: path, required: true, description: A name under `subscriptions`., schema: {type: string}}
    id:
      {name: id, in: query, description: Only these messages., schema: {type: array, items: {type: string}}}
    cause:
      {name: cause, in: query, description: Only this cause., schema: {type: string}}
    code:
      {name: code, in: query, description: Only this error code., schema: {type: string}}
    since:
      {name: since, in: query, description: "Only those that failed since `90m` ago, or since an RFC 3339 time.", schema: {type: string}}
    fingerprint:
      {name: fingerprint, in: query, description: Only the messages with these fingerprints., schema: {type: array, items: {type: string}}}
    search:
      {name: search, in: query, description: "Only those with this text, in any case, in their id, correlation id, type, routing key or code.", schema: {type: string}}
    limit:
      {name: limit, in: query, description: How many to list. All are counted., schema: {type: integer, minimum: 0, maximum: 1000, default: 100}}
    order:
      {name: order, in: query, description: "With `newest`, the latest failure comes first, and the answer can be paged.", schema: {type: string, enum: [queue, newest], default: queue}}
    after:
      {name: after, in: query, description: "The `next` of the page before. It needs `order=newest`.", schema: {type: string}}
    scope:
      {name: scope, in: query, description: "This replica alone, or every replica of its `service`.", schema: {type: string, enum: [replica, fleet], default: replica}}
    message:
      {name: message, in: path, required: true, description: A name under `messages`., schema: {type: string, pattern: "^[A-Za-z0-9._-]+$"}}
    traceparent:
      {name: traceparent, in: header, description: W3C Trace Context. Ignored if malformed., schema: {type: string}}
    tracestate:
      {name: tracestate, in: header, description: W3C Trace Context. Ignored if malformed or over 512 bytes., schema: {type: string}}
    correlationId:
      {name: X-Correlation-Id, in: header, description: The business process that the event belongs to., schema: {$ref: "#/components/schemas/Short"}}
    causationId:
      {name: X-Causation-Id, in: header, description: The message that caused this one., schema: {$ref: "#/components/schemas/Short"}}
    conversationId:
      {name: X-Conversation-Id, in: header, description: The exchange of messages that this one is part of., schema: {$ref: "#/components/schemas/Short"}}
    requestId:
      {name: X-Request-Id, in: header, description: The request that began it all., schema: {type: string, maxLength: 256}}
    context:
      {name: x-d2-context, in: header, description: D2's request context. Ignored if it breaks a rule., schema: {type: string}}
    idempotencyKey:
      {name: Idempotency-Key, in: header, description: "Bare or quoted. Gives a repeat the same id, and with a dedup store the first answer.", schema: {type: string, minLength: 1}}
    delay:
      {name: Hopgate-Delay, in: header, description: "Deliver after this long, such as `90s`, `72h` or `3d`. It needs the message's `max_delay`, and cannot be longer.", schema: {type: string}}
    deliverAt:
      {name: Hopgate-Deliver-At, in: header, description: "In place of `Hopgate-Delay`, a time in RFC 3339. One in the past means now.", schema: {type: string}}
    contentEncoding:
      {name: Content-Encoding, in: header, description: Limits count the unpacked bytes., schema: {type: string, enum: [identity, gzip]}}
  schemas:
    Short:
      type: string
      maxLength: 255
      description: At most 255 bytes of UTF-8, without control characters. It travels in clear text.
    Receipt:
      type: object
      required: [id]
      additionalProperties: false
      properties:
        id: {type: string, format: uuid, description: "The message's id, which webhooks get as `webhook-id`."}
        routed: {type: boolean, description: "False if no queue took the message. The stream of `retain` counts as one. Absent with `confirm: false`."}
        spooled: {type: boolean, enum: [true], description: "In place of `routed`: the message is in the outbox."}
        deliver_at: {type: string, format: date-time, description: "In place of `routed`: the message is delayed, and is not delivered before this time."}
    Results:
      type: object
      required: [results]
      properties:
        results:
          type: array
          description: One for each event, in order.
          items:
            oneOf:
              - $ref: "#/components/schemas/Receipt"
              - type: object
                required: [id, error]
                additionalProperties: false
                properties:
                  id: {type: string, format: uuid}
                  error: {$ref: "#/components/schemas/Problem"}
    Counts:
      type: object
      description: Counted since the replica started. The names are those of the metrics' outcomes and causes.
      additionalProperties: {type: integer}
    Rates:
      type: object
      description: The counts' growth in a second, over the last few seconds. Those at zero are left out. Only with `scope=fleet`.
      additionalProperties: {type: number}
    Replica:
      type: object
      required: [name, version, routes, started_at, seen_at]
      properties:
        name: {type: string, description: Its host's name and its publishing port.}
        version: {type: string}
        routes: {type: string, description: A hash of the routes files that it runs.}
        stale_routes: {type: boolean, description: Its saved routes are refused.}
        started_at: {type: string, format: date-time}
        seen_at: {type: string, format: date-time}
        silent: {type: boolean, description: "It has stopped reporting without a goodbye, and is left out of the sums."}
        not_ready: {type: string}
        history: {$ref: "#/components/schemas/History"}
    History:
      type: object
      description: A replica's writing of history. Absent if its routes have none.
      required: [dropped, groups, written_to]
      properties:
        groups: {type: integer, description: The entries that it has written to the stream.}
        written_to: {type: string, format: date-time, description: Those entries hold all of its records before this time.}
        dropped: {type: integer, description: Records that it has had no room for.}
        behind_since: {type: string, format: date-time, description: "While it cannot write, the time up to which it has."}
        problem: {type: string, description: "Why it cannot write, or why the stream does not keep what the routes ask for."}
    Pause:
      type: object
      required: [paused]
      properties:
        paused: {type: boolean}
        paused_by: {$ref: "#/components/schemas/PausedBy"}
        unheard: {type: string, description: "Why the replicas could not be heard, and so may be missing from `replicas`."}
        replicas:
          type: array
          description: With `scope=fleet`, the running replicas that have the subscription's queue.
          items:
            type: object
            required: [name, obeyed]
            properties:
              name: {type: string}
              obeyed: {type: boolean}
              paused_by: {$ref: "#/components/schemas/PausedBy"}
    PausedBy:
      type: array
      description: "What holds the subscription: the routes file, an operator's pause of one replica, or one of the fleet."
      items: {type: string, enum: [file, replica, fleet]}
    Trace:
      type: object
      required: [records, gaps]
      properties:
        records: {type: array, description: "The earliest first, with those of the messages that it caused.", items: {$ref: "#/components/schemas/Record"}}
        from: {type: string, format: date-time, description: "The start of the time that was covered. Absent, as is `to`, if none was."}
        to: {type: string, format: date-time}
        gaps:
          type: array
          description: Times of which records are, or may be, missing.
          items:
            type: object
            required: [reason]
            properties:
              from: {type: string, format: date-time, description: Absent if the start is not known.}
              to: {type: string, format: date-time, description: Absent if the gap has no end yet.}
              replica: {type: string}
              dropped: {type: integer}
              reason: {type: string}
        stopped:
          type: string
          enum: [finished, limit]
          description: Why the search ended before the history did. Every subscription had `finished` with the message, or there were too many records.
    Record:
      type: object
      description: Any text here may be another program's.
      required: [at, event, id, replica]
      properties:
        at: {type: string, format: date-time}
        event:
          type: string
          description: "`excused` is a failed call during an outage, which costs no attempt. The last five are an operator's."
          enum: [routed, unrouted, fired, spooled, parked, delayed, released, released_unrouted, overdue, repeated, unknown, delivered, retried, dead_lettered, filtered, duplicate, expired, refused, postponed, moved, excused, replayed, mended, purged, hastened, resent]
        id: {type: string}
        replica: {type: string}
        type: {type: string}
        correlation_id: {type: string}
        causation_id: {type: string}
        client: {type: string}
        subscription: {type: string}
        attempt: {type: integer}
        redelivered: {type: boolean}
        status: {type: integer, description: The webhook's HTTP status.}
        code: {type: string}
        cause: {type: string}
        detail: {type: string}
        took_ms: {type: number, description: "Of the publish, or of the webhook's call."}
        next_at: {type: string, format: date-time, description: When a retry or a delayed message is due.}
        response: {$ref: "#/components/schemas/KeptResponse"}
    KeptResponse:
      type: object
      description: The start of what a webhook answered to a failed call. Its text comes only with `decrypt`.
      required: [encrypted]
      properties:
        encrypted: {type: boolean}
        truncated: {type: boolean}
        body: {type: string}
        body_base64: {type: string, description: In place of a body that is not UTF-8.}
        undecodable: {type: string, description: Why it could not be decrypted.}
    Report:
      type: object
      required: [service, broker, routes, messages, subscriptions]
      properties:
        service: {type: string}
        replica: {type: string, description: The name of the replica that answers.}
        replicas: {type: array, description: "With `scope=fleet`, this one and those that it has heard from.", items: {$ref: "#/components/schemas/Replica"}}
        alone: {type: string, description: "Why this replica does not hear from others, or obey pauses of the fleet."}
        history: {$ref: "#/components/schemas/History"}
        not_ready: {type: string, description: "Why /readyz?all fails, if it does."}
        broker:
          type: object
          required: [connected, blocked, blocks, recoveries, repairs]
          properties: {in_memory: {type: boolean}, connected: {type: boolean}, blocked: {type: boolean}, fault: {type: string}, blocks: {type: integer}, recoveries: {type: integer}, repairs: {type: integer}}
        outbox:
          type: object
          required: [messages, parked, bytes, max_bytes]
          properties:
            messages: {type: integer}
            parked: {type: integer}
            bytes: {type: integer}
            max_bytes: {type: integer}
            oldest: {type: string, format: date-time}
        delayed:
          type: object
          description: Present if any message has `max_delay`.
          properties:
            depth:
              type: object
              description: The delayed messages on the broker. Absent if it did not say.
              required: [waiting, due, overdue]
              properties:
                waiting: {type: integer, description: Their time has not come.}
                due: {type: integer, description: They wait for a replica to publish them.}
                overdue: {type: integer, description: "They could not be published, and are tried again."}
            broken: {$ref: "#/components/schemas/Broken"}
            last_failure: {$ref: "#/components/schemas/Failure"}
        retained:
          type: array
          description: One for each exchange whose messages have `retain`.
          items:
            type: object
            required: [exchange, stream, messages, retain]
            properties:
              exchange: {type: string}
              stream: {type: string}
              messages: {type: array, items: {type: string}}
              retain: {type: string, example: 7d}
              count: {type: integer, description: It lags by some seconds. Absent if the broker did not say.}
              note: {type: string, description: Why the stream may keep more or less than `retain`.}
        routes:
          type: object
          required: [loaded_at, reloads, refusals]
          properties:
            hash: {type: string}
            loaded_at: {type: string, format: date-time}
            error: {type: string, description: Why the saved routes are not the running ones.}
            reloads: {type: integer}
            refusals: {type: integer}
        messages:
          type: array
          items:
            type: object
            required: [name, counts]
            properties: {name: {type: string}, counts: {$ref: "#/components/schemas/Counts"}, rates: {$ref: "#/components/schemas/Rates"}}
        subscriptions: {type: array, items: {$ref: "#/components/schemas/Subscription"}}
    Subscription:
      type: object
      required: [name, queue, messages, state, held, held_bytes, in_flight, counts]
      properties:
        name: {type: string}
        queue: {type: string, description: The queue that the gateway declares for it.}
        external_queue: {type: string, description: Another program's queue that it reads too.}
        messages: {type: array, items: {type: string}}
        forward: {type: string}
        broadcast: {type: boolean}
        state: {$ref: "#/components/schemas/State"}
        states: {type: object, description: "With `scope=fleet`, the state on each replica.", additionalProperties: {$ref: "#/components/schemas/State"}}
        paused_by: {$ref: "#/components/schemas/PausedBy"}
        trouble:
          type: object
          description: What needs attention although the state may not show it, such as calls that fail now and then.
          required: [reason, since]
          properties:
            reason: {type: string}
            since: {type: string, format: date-time, description: When a replica first saw it. It may be older.}
        backlog_since: {type: string, format: date-time, description: An estimate of when the oldest message in the backlog came.}
        rates: {$ref: "#/components/schemas/Rates"}
        broken: {$ref: "#/components/schemas/Broken"}
        held: {type: integer, description: Deliveries that this replica has not settled.}
        held_bytes: {type: integer, description: What those count towards server.memory.}
        in_flight: {type: integer, description: Webhook calls under way.}
        last_failure: {$ref: "#/components/schemas/Failure"}
        counts: {$ref: "#/components/schemas/Counts"}
        depth:
          type: object
          description: What waits on the broker, without what replicas hold. Absent if the broker did not say.
          required: [backlog, in_retry, dead, consumers]
          properties:
            backlog: {type: integer}
            in_retry: {type: integer}
            dead: {type: integer}
            consumers: {type: integer}
            being_read: {type: boolean, description: "Someone is reading the dead letters, so `dead` is the count from before."}
    Broken:
      type: object
      description: What keeps it from working. It is present for a paused subscription too.
      required: [reason, remedy]
      properties: {reason: {type: string}, remedy: {type: string}}
    Failure:
      type: object
      required: [code, at]
      properties:
        code: {type: string}
        detail: {type: string, description: "What the code leaves unsaid, in words. It holds no payload, path or secret."}
        at: {type: string, format: date-time}
        since: {type: string, format: date-time, description: When the failures began. Absent once a call has succeeded.}
    State: {type: string, enum: [running, failing, endpoint_down, paused, no_consumer, broken, standby]}
    Definitions:
      type: object
      description: In the format that `rabbitmqctl import_definitions` reads.
      required: [exchanges, queues, bindings, policies]
      properties:
        exchanges:
          type: array
          items:
            type: object
            required: [vhost, name, type, durable, auto_delete, internal, arguments]
            properties:
              vhost: {type: string}
              name: {type: string}
              type: {$ref: "#/components/schemas/ExchangeType"}
              durable: {type: boolean}
              auto_delete: {type: boolean}
              internal: {type: boolean}
              arguments: {$ref: "#/components/schemas/Arguments"}
        queues:
          type: array
          items:
            type: object
            required: [vhost, name, durable, auto_delete, arguments]
            properties:
              vhost: {type: string}
              name: {type: string}
              durable: {type: boolean}
              auto_delete: {type: boolean}
              arguments: {$ref: "#/components/schemas/Arguments"}
        bindings:
          type: array
          items:
            type: object
            required: [vhost, source, destination, destination_type, routing_key, arguments]
            properties:
              vhost: {type: string}
              source: {type: string}
              destination: {type: string}
              destination_type: {type: string, enum: [queue, exchange]}
              routing_key: {type: string}
              arguments: {$ref: "#/components/schemas/Arguments"}
        policies:
          type: array
          items:
            type: object
            required: [vhost, name, apply-to, priority, pattern, definition]
            properties:
              vhost: {type: string}
              name: {type: string}
              apply-to: {type: string, enum: [queues]}
              priority: {type: integer}
              pattern: {type: string}
              definition: {$ref: "#/components/schemas/Arguments"}
    ExchangeType: {type: string, enum: [topic, direct, fanout, headers]}
    Arguments:
      type: object
      additionalProperties: {oneOf: [{type: string}, {type: integer}, {type: boolean}]}
    Explanation:
      type: object
      required: [message, encryption, exchange, exchange_type, routing_key, mandatory, subscriptions]
      properties:
        message: {type: string}
        encryption: {type: string}
        exchange: {type: string}
        exchange_type: {$ref: "#/components/schemas/ExchangeType"}
        external: {type: boolean}
        alternate_exchange: {type: string, description: It takes the event if no binding does.}
        amqp:
          type: object
          description: What the message's `amqp` section gives to the event.
          required: [content_type, priority, persistent, headers]
          properties:
            content_type: {type: string}
            priority: {type: integer}
            expiration: {type: string}
            persistent: {type: boolean}
            headers: {type: object, additionalProperties: {type: string}}
        routing_key: {type: string}
        mandatory: {type: boolean}
        max_delay: {type: string}
        deliver_at: {type: string, format: date-time, description: For an event that a header delays.}
        retain: {type: string}
        stream: {type: string, description: The one that retains it.}
        subscriptions:
          type: array
          items:
            type: object
            required: [name, queue, verdict, policy, retry, waits]
            properties:
              name: {type: string}
              queue: {type: string}
              external: {type: boolean}
              arguments:
                type: object
                description: Those that the routes file adds to the queue.
                additionalProperties: {oneOf: [{type: string}, {type: integer}]}
              verdict: {type: string, example: delivers}
              policy: {type: string}
              retry: {type: string, enum: [broker, in_process]}
              waits: {type: array, items: {type: string}}
    Letter:
      type: object
      description: Any text here may be another program's.
      required: [id, fingerprint, type, exchange, routing_key, cause, code, attempts, size]
      properties:
        id: {type: string}
        fingerprint: {type: string, description: Tells apart letters that share an id. Only exact twins share it.}
        type: {type: string}
        exchange: {type: string}
        routing_key: {type: string}
        cause: {type: string, description: "`BROKER` where the broker put it there with no reason of ours."}
        code: {type: string}
        attempts: {type: integer}
        size: {type: integer}
        key_id: {type: string}
        correlation_id: {type: string}
        trace_id: {type: string}
        published_at: {type: string, format: date-time}
        first_failed_at: {type: string, format: date-time}
        failed_at: {type: string, format: date-time}
        retry_at: {type: string, format: date-time, description: When a message in a retry tier is due.}
    Detail:
      allOf:
        - $ref: "#/components/schemas/Letter"
        - required: [headers]
          properties:
            headers: {type: object, additionalProperties: {type: string}}
            body: {type: string}
            body_base64: {type: string, description: In place of a body that is not UTF-8.}
            undecodable: {type: string, description: Why the body could not be decrypted.}
            response: {$ref: "#/components/schemas/KeptResponse"}
    Listing:
      type: object
      required: [total, as_of, groups, letters]
      properties:
        total: {type: integer}
        as_of: {type: string, format: date-time, description: "When the reading began. As a change's `until`, it leaves out what has failed since."}
        next: {type: string, description: "With `order=newest`, the `after` of the next page, if there is one."}
        undated: {type: integer, description: Those that `since` has passed over because they have no time.}
        groups:
          type: array
          description: Up to 200, the largest first.
          items:
            type: object
            required: [cause, code, count]
            properties: {cause: {type: string}, code: {type: string}, count: {type: integer}, latest: {type: string, format: date-time}}
        letters: {type: array, items: {$ref: "#/components/schemas/Letter"}}
    Change:
      type: object
      description: Every condition that is given must hold. Without one, `all` must be true.
      additionalProperties: false
      properties:
        ids: {type: array, items: {type: string}}
        cause: {type: string}
        code: {type: string}
        fingerprints: {type: array, items: {type: string}}
        search: {type: string}
        since: {type: string}
        until: {type: string, format: date-time, description: Leaves out later failures. It does not count as a condition.}
        body: {type: string, description: "For a replay of one dead letter, named by its id or its fingerprint: a mended body to send in place of its own."}
        body_base64: {type: string, description: In place of a `body` that is not UTF-8.}
        limit: {type: integer, minimum: 0}
        all: {type: boolean}
        dry_run: {type: boolean}
        rate: {type: number, minimum: 0, description: The most to replay in a second.}
    Progress:
      type: object
      required: [total, scanned, done]
      properties:
        total: {type: integer, description: Dead letters at the start.}
        scanned: {type: integer}
        done: {type: integer, description: Those that were selected and dealt with.}
        undated: {type: integer, description: Those that `since` has passed over because they have no time.}
    Replay:
      type: object
      description: Give `since`, `ids` or `resume`. Every condition that is given must hold.
      additionalProperties: false
      properties:
        since: {type: string, description: "A duration before now, such as `24h`, or an RFC 3339 time."}
        until: {type: string, description: The same. Without it the replay ends where the streams end now.}
        resume: {type: string, description: "In place of both, the `resume` of a dry run or of an interrupted replay."}
        ids: {type: array, items: {type: string}, description: Each is sent once.}
        dry_run: {type: boolean}
        rate: {type: number, minimum: 0, description: The most to send in a second.}
    ReplayProgress:
      type: object
      required: [total, scanned, done]
      additionalProperties: false
      properties:
        total: {type: integer, description: Retained messages in the time that was asked for.}
        scanned: {type: integer}
        done: {type: integer, description: Those that were selected and sent.}
        resume: {type: string, description: "Where to go on. Absent if nothing is left. In a dry run, it is all that the run counts."}
        missing: {type: array, items: {type: string}, description: The `ids` that were not found.}
        notes: {type: array, items: {type: string}, description: "What the streams do not cover, in sentences."}
        finished: {type: boolean, enum: [true]}
        error: {$ref: "#/components/schemas/Problem"}
    Status:
      type: object
      required: [status]
      properties:
        status: {type: string, enum: [alive, ready]}
    Problem:
      type: object
      required: [title, status, code, detail]
      properties:
        title: {type: string}
        status: {type: integer}
        code: {type: string}
        detail: {type: string, minLength: 1}
        id: {type: string, format: uuid, description: The id under which the message may arrive.}
        responder_status: {type: integer, description: The status with which a request's responder failed.}
        line: {type: integer, description: Where in a batch the invalid event begins.}
        errors:
          type: array
          description: The first 100 fields that break the schema.
          items:
            type: object
            required: [pointer, detail]
            properties:
              pointer: {type: string, description: A JSON pointer.}
              detail: {type: string}
  responses:
    DeliveriesAllowed:
      description: The same for any sender and any name. Each event still needs a credential.
      headers:
        Allow: {required: true, schema: {type: string}}
        WebHook-Allowed-Origin: {required: true, schema: {type: string}}
        WebHook-Allowed-Rate: {required: true, schema: {type: string}}
    AdminProblem:
      description: "`unauthorized`, `forbidden`, `not_found`, `broker_unavailable`, or a mistake in the request."
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    BadRequest:
      description: The body is not JSON or did not arrive whole, or a header or the query is unfit.
      content:
        application/problem+json:
          schema:
            allOf:
              - $ref: "#/components/schemas/Problem"
              - properties: {code: {enum: [invalid_json, invalid_header, invalid_body, invalid_query]}}
    Unauthorized:
      description: The credential is missing, invalid or no client's, or a provider's signature or token is missing, wrong or stale.
      headers:
        WWW-Authenticate: {required: true, schema: {type: string}}
      content:
        application/problem+json:
          schema:
            allOf:
              - $ref: "#/components/schemas/Problem"
              - properties: {code: {enum: [unauthorized, bad_signature]}}
    Forbidden:
      description: The client may not publish this message, the caller is a web page, or a handshake has the wrong token.
      content:
        application/problem+json:
          schema:
            allOf:
              - $ref: "#/components/schemas/Problem"
              - properties: {code: {enum: [forbidden]}}
    NotFound:
      description: There is no such message, or no such route.
      content:
        application/problem+json:
          schema:
            allOf:
              - $ref: "#/components/schemas/Problem"
              - properties: {code: {enum: [unknown_message, not_found]}}
    MethodNotAllowed:
      description: The route takes another method.
      headers:
        Allow: {required: true, schema: {type: string}}
      content:
        application/problem+json:
          schema:
            allOf:
              - $ref: "#/components/schemas/Problem"
              - properties: {code: {enum: [method_not_allowed]}}
    TooLarge:
      description: A body is over its message's `max_size`, or a batch over its limits.
      content:
        application/problem+json:
          schema:
            allOf:
              - $ref: "#/components/schemas/Problem"
              - properties: {code: {enum: [too_large]}}
    UnsupportedEncoding:
      description: The body has a `Content-Encoding` that is not supported.
      headers:
        Accept-Encoding: {description: "Absent for a message with a `source`, which takes none.", schema: {type: string}}
      content:
        application/problem+json:
          schema:
            allOf:
              - $ref: "#/components/schemas/Problem"
              - properties: {code: {enum: [unsupported_encoding]}}
    Unprocessable:
      description: The body breaks its schema, a field that the message needs is missing or unfit, or the key was used with another body.
      content:
        application/problem+json:
          schema:
            allOf:
              - $ref: "#/components/schemas/Problem"
              - properties: {code: {enum: [schema_violation, missing_field, invalid_field, key_reused]}}
    RateLimited:
      description: The client is over its rate.
      headers:
        Retry-After: {required: true, schema: {type: integer}}
      content:
        application/problem+json:
          schema:
            allOf:
              - $ref: "#/components/schemas/Problem"
              - properties: {code: {enum: [rate_limited]}}
    Internal:
      description: An error in the gateway.
      content:
        application/problem+json:
          schema:
            allOf:
              - $ref: "#/components/schemas/Problem"
              - properties: {code: {enum: [internal]}}
    NotPublished:
      description: The message was not published, and may be sent again. After `broker_rejected`, queues that this routes file does not know may have a copy.
      headers:
        Retry-After: {required: true, schema: {type: integer}}
      content:
        application/problem+json:
          schema:
            allOf:
              - $ref: "#/components/schemas/Problem"
              - properties: {code: {enum: [broker_unavailable, broker_blocked, broker_rejected, unroutable, overloaded, issuer_unavailable]}}
    OutcomeUnknown:
      description: The message went out unconfirmed, or one of several subscriptions' queues refused it, so it may yet arrive under this `id`.
      content:
        application/problem+json:
          schema:
            allOf:
              - $ref: "#/components/schemas/Problem"
              - required: [id]
                properties:
                  code: {enum: [outcome_unknown]}
                  id: {type: string, format: uuid}
