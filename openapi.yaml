openapi: 3.0.3
info:
  title: Hopgate
  version: "1"
  description: |
    Publish events to RabbitMQ over HTTP. A message answered with 202 is delivered to
    each subscribed webhook, or dead-lettered with a reason.

    Every error is an RFC 9457 problem document. Its `code` is stable, and its `detail`
    names the cause and the remedy.
paths:
  /publish/{message}:
    post:
      operationId: publish
      summary: Publish one event
      security: [{token: []}, {}]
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
      requestBody:
        description: |
          Webhooks get these bytes unchanged. Unless the message has `content: any`, they
          must be JSON, whatever the `Content-Type` says.
        content:
          application/json: {schema: {}}
          "*/*": {schema: {type: string, format: binary}}
      responses:
        "202":
          description: The broker has confirmed the message.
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
  /publish/{message}/batch:
    post:
      operationId: publishBatch
      summary: Publish up to 1,000 events, in order
      description: All are validated before any is published, so after a 4xx none was.
      security: [{token: []}, {}]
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
      requestBody:
        description: A JSON array or JSON Lines, of at most 16 MiB.
        content:
          application/json: {schema: {type: array, maxItems: 1000, items: {}}}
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
  /request/{message}:
    post:
      operationId: request
      summary: Send a request, and wait for its reply
      description: For a message with `reply`. It is tried once.
      security: [{token: []}, {}]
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
                  - properties: {code: {enum: [request_timeout, outcome_unknown]}}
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
      summary: Whether messages can flow
      responses:
        "200":
          description: Connected, not blocked, topology in place and consumers registered.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Status"}
        "503":
          description: Not ready. The detail says why.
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
            application/yaml: {schema: {type: object}}
components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: A client's token. Needed whenever the routes file has `clients`.
  parameters:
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
        routed: {type: boolean, description: "False if no queue took the message. Absent with `confirm: false`."}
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
        line: {type: integer, description: Where in a batch the event at fault begins.}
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
    BadRequest:
      description: The body is not JSON or did not arrive whole, or a header or the query is unfit.
      content:
        application/problem+json:
          schema:
            allOf:
              - $ref: "#/components/schemas/Problem"
              - properties: {code: {enum: [invalid_json, invalid_header, invalid_body, invalid_query]}}
    Unauthorized:
      description: The token is missing or belongs to no client.
      headers:
        WWW-Authenticate: {required: true, schema: {type: string}}
      content:
        application/problem+json:
          schema:
            allOf:
              - $ref: "#/components/schemas/Problem"
              - properties: {code: {enum: [unauthorized]}}
    Forbidden:
      description: The client may not publish this message, or the caller is a web page.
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
      description: A fault in the gateway.
      content:
        application/problem+json:
          schema:
            allOf:
              - $ref: "#/components/schemas/Problem"
              - properties: {code: {enum: [internal]}}
    NotPublished:
      description: The message was not published, and may be sent again. After `broker_rejected`, queues other than the one that refused it may have a copy.
      headers:
        Retry-After: {required: true, schema: {type: integer}}
      content:
        application/problem+json:
          schema:
            allOf:
              - $ref: "#/components/schemas/Problem"
              - properties: {code: {enum: [broker_unavailable, broker_blocked, broker_rejected, unroutable, overloaded]}}
    OutcomeUnknown:
      description: The message went out unconfirmed, so it may yet arrive under this `id`.
      content:
        application/problem+json:
          schema:
            allOf:
              - $ref: "#/components/schemas/Problem"
              - properties: {code: {enum: [outcome_unknown]}}
                required: [id]
