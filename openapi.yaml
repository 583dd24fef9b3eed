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
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/NotPublished"}
        "504": {$ref: "#/components/responses/OutcomeUnknown"}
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
  schemas:
    Short:
      type: string
      maxLength: 255
      description: At most 255 bytes of UTF-8, without control characters. It travels in clear text.
    Receipt:
      type: object
      required: [id, routed]
      additionalProperties: false
      properties:
        id: {type: string, format: uuid, description: "The message's id, which webhooks get as `webhook-id`."}
        routed: {type: boolean, description: False if no queue took the message.}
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
        id: {type: string, format: uuid}
  responses:
    BadRequest:
      description: The body is not JSON or did not arrive whole, or a header is over its limit.
      content:
        application/problem+json:
          schema:
            allOf:
              - $ref: "#/components/schemas/Problem"
              - properties: {code: {enum: [invalid_json, invalid_header, invalid_body]}}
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
      description: The body is over the message's `max_size`.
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
      description: A field that the message needs is missing or unfit.
      content:
        application/problem+json:
          schema:
            allOf:
              - $ref: "#/components/schemas/Problem"
              - properties: {code: {enum: [missing_field, invalid_field]}}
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
