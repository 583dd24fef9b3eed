timeout: 15s
status:
  2xx: ack
  3xx: dead_letter
  4xx: dead_letter
  5xx: retry
  network: retry
  # These usually mean a deploy or a rotation is under way, not a bad message.
  401: retry
  403: retry
  404: retry
  408: retry
  425: retry
  429: retry
retry: broker
tiers: [5s, 30s, 5m, 30m, 2h]
max_attempts: 8
quick_retries: 1
jitter: 0.2
pause: {after: 10, when: [network, 429, 502, 503, 504], max: 24h}
