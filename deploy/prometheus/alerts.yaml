# docs/guides/operations.md says what each alert means, and what to do.
# Every replica reports the same queue depths, so those are aggregated with max.
groups:
  - name: hopgate
    rules:
      - alert: HopgateDown
        expr: up{job="hopgate"} == 0 or absent(hopgate_ready)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "A replica does not answer, or none is scraped"}
      - alert: HopgateNotReady
        expr: >-
          (hopgate_ready == 0 unless hopgate_broker_blocked == 1 unless on (job, instance) hopgate_broken == 1)
          or hopgate_broker_connected == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} is not fully working"}
      - alert: HopgateSubscriptionBroken
        expr: max by (job, subscription) (hopgate_broken) == 1
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.subscription }} is broken"}
      - alert: HopgateBrokerBlocked
        expr: hopgate_broker_blocked == 1
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "A RabbitMQ alarm blocks publishing on {{ $labels.instance }}"}
      - alert: HopgatePublishesFailing
        expr: >-
          sum by (job, message) (rate(hopgate_publishes_total{outcome=~"failed|unknown"}[5m]))
          / sum by (job, message) (rate(hopgate_publishes_total{outcome!="invalid"}[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Over 1% of publishes of {{ $labels.message }} fail"}
      - alert: HopgateEndpointDown
        expr: max by (job, subscription) (hopgate_endpoint_down) == 1
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "The webhook of {{ $labels.subscription }} is down"}
      - alert: HopgateUnrouted
        expr: >-
          sum by (job, message) (increase(hopgate_publishes_total{outcome="unrouted"}[10m])) > 0
          or sum by (job, message) (increase(hopgate_releases_total{outcome="released_unrouted"}[10m])) > 0
        labels: {severity: warning}
        annotations: {summary: "No queue takes {{ $labels.message }}"}
      - alert: HopgateDeliveriesFailing
        expr: >-
          sum by (job, subscription) (rate(hopgate_deliveries_total{outcome=~"retried|dead_lettered|refused"}[5m]))
          / sum by (job, subscription) (rate(hopgate_deliveries_total[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Over 10% of deliveries to {{ $labels.subscription }} fail"}
      - alert: HopgateDeadLetters
        expr: max by (job, subscription) (max_over_time(hopgate_dead_messages[5m])) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.subscription }} has {{ $value }} dead letters"}
      - alert: HopgateBacklog
        expr: max by (job, subscription) (hopgate_queue_messages) > 1000
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} messages wait for {{ $labels.subscription }}"}
      # The replica that has taken a message most recently has the best estimate.
      - alert: HopgateBacklogOld
        expr: min by (job, subscription) (hopgate_backlog_age_seconds) > 900
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Messages have waited over 15 minutes for {{ $labels.subscription }}"}
      - alert: HopgateDelayedStuck
        expr: max by (job) (hopgate_delayed_messages{state="due"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "{{ $value }} delayed messages are due, and wait for a replica to publish them"}
      # An overdue message is not counted while a replica tries it, so a single reading may miss it.
      - alert: HopgateDelayedOverdue
        expr: max by (job) (max_over_time(hopgate_delayed_messages{state="overdue"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} delayed messages are overdue"}
      - alert: HopgateHistoryBehind
        expr: hopgate_history_behind_seconds > 300
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has not written its history for 5 minutes"}
      - alert: HopgateRepublishFailing
        expr: sum by (job, subscription) (increase(hopgate_republish_failures_total[10m])) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.subscription }} could not place a retry, a dead letter or a forward"}
      - alert: HopgatePaused
        expr: max by (job, subscription) (hopgate_paused) == 1
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.subscription }} has been paused for an hour"}
      - alert: HopgateRoutesRefused
        expr: hopgate_routes_stale == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} refuses its saved routes, and runs older ones"}
      - alert: HopgateOutboxOld
        expr: hopgate_outbox_oldest_age_seconds > 600
        labels: {severity: warning}
        annotations: {summary: "An event has waited over 10 minutes on the disk of {{ $labels.instance }}"}
      - alert: HopgateOutboxFilling
        expr: hopgate_outbox_bytes / hopgate_outbox_max_bytes > 0.8
        labels: {severity: critical}
        annotations: {summary: "The outbox of {{ $labels.instance }} is nearly full"}
