# promtool test rules alerts_test.yaml
# In each case all is well for nine minutes, and then the trouble starts.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="hopgate",instance="a"}', values: 1x9 0x30}
      - {series: 'hopgate_ready{job="hopgate",instance="b"}', values: 1x40}
    alert_rule_test:
      - {alertname: HopgateDown, eval_time: 9m}
      - alertname: HopgateDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, job: hopgate, instance: a}
            exp_annotations: {summary: "A replica does not answer, or none is scraped"}
  - interval: 1m
    input_series:
      - {series: 'hopgate_ready{job="hopgate",instance="a"}', values: 1x9 0x30}
      - {series: 'hopgate_broker_blocked{job="hopgate",instance="a"}', values: 0x40}
    alert_rule_test:
      - {alertname: HopgateNotReady, eval_time: 9m}
      - alertname: HopgateNotReady
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, job: hopgate, instance: a}
            exp_annotations: {summary: "a is not fully working"}
  - interval: 1m
    input_series:
      - {series: 'hopgate_ready{job="hopgate",instance="a"}', values: 1x9 0x30}
      - {series: 'hopgate_broken{job="hopgate",instance="a",subscription="billing"}', values: 0x9 1x30}
      - {series: 'hopgate_broker_connected{job="hopgate",instance="a"}', values: 1x19 0x20}
    alert_rule_test:
      - {alertname: HopgateSubscriptionBroken, eval_time: 9m}
      - {alertname: HopgateNotReady, eval_time: 15m}
      - alertname: HopgateSubscriptionBroken
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, job: hopgate, subscription: billing}
            exp_annotations: {summary: "billing is broken"}
      - alertname: HopgateNotReady
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: critical, job: hopgate, instance: a}
            exp_annotations: {summary: "a is not fully working"}
  - interval: 1m
    input_series:
      - {series: 'hopgate_broker_blocked{job="hopgate",instance="a"}', values: 0x9 1x30}
    alert_rule_test:
      - {alertname: HopgateBrokerBlocked, eval_time: 9m}
      - alertname: HopgateBrokerBlocked
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, job: hopgate, instance: a}
            exp_annotations: {summary: "A RabbitMQ alarm blocks publishing on a"}
  - interval: 1m
    input_series:
      - {series: 'hopgate_publishes_total{job="hopgate",instance="a",message="order.created",outcome="routed"}', values: 0+100x40}
      - {series: 'hopgate_publishes_total{job="hopgate",instance="a",message="order.created",outcome="failed"}', values: 0x9 5+5x30}
    alert_rule_test:
      - {alertname: HopgatePublishesFailing, eval_time: 9m}
      - alertname: HopgatePublishesFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: hopgate, message: order.created}
            exp_annotations: {summary: "Over 1% of publishes of order.created fail"}
  - interval: 1m
    input_series:
      - {series: 'hopgate_endpoint_down{job="hopgate",instance="a",subscription="billing"}', values: 0x9 1x30}
      - {series: 'hopgate_endpoint_down{job="hopgate",instance="b",subscription="billing"}', values: 0x40}
    alert_rule_test:
      - {alertname: HopgateEndpointDown, eval_time: 9m}
      - alertname: HopgateEndpointDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: hopgate, subscription: billing}
            exp_annotations: {summary: "The webhook of billing is down"}
  - interval: 1m
    input_series:
      - {series: 'hopgate_publishes_total{job="hopgate",instance="a",message="order.created",outcome="unrouted"}', values: 0x9 1x30}
    alert_rule_test:
      - {alertname: HopgateUnrouted, eval_time: 9m}
      - alertname: HopgateUnrouted
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, job: hopgate, message: order.created}
            exp_annotations: {summary: "No queue takes order.created"}
  - interval: 1m
    input_series:
      - {series: 'hopgate_deliveries_total{job="hopgate",instance="a",subscription="billing",outcome="delivered"}', values: 0+100x40}
      - {series: 'hopgate_deliveries_total{job="hopgate",instance="a",subscription="billing",outcome="retried"}', values: 0x9 50+50x30}
    alert_rule_test:
      - {alertname: HopgateDeliveriesFailing, eval_time: 9m}
      - alertname: HopgateDeliveriesFailing
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: hopgate, subscription: billing}
            exp_annotations: {summary: "Over 10% of deliveries to billing fail"}
  - interval: 1m
    input_series:
      - {series: 'hopgate_dead_messages{job="hopgate",instance="a",subscription="billing"}', values: 0x9 3 3 0 3x27}
      - {series: 'hopgate_dead_messages{job="hopgate",instance="b",subscription="billing"}', values: 0x9 3 3 0 3x27}
    alert_rule_test:
      - {alertname: HopgateDeadLetters, eval_time: 9m}
      - alertname: HopgateDeadLetters
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, job: hopgate, subscription: billing}
            exp_annotations: {summary: "billing has 3 dead letters"}
  - interval: 1m
    input_series:
      - {series: 'hopgate_queue_messages{job="hopgate",instance="a",subscription="billing"}', values: 600x9 2000x30}
      - {series: 'hopgate_queue_messages{job="hopgate",instance="b",subscription="billing"}', values: 600x9 2000x30}
    alert_rule_test:
      - {alertname: HopgateBacklog, eval_time: 9m}
      - alertname: HopgateBacklog
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: hopgate, subscription: billing}
            exp_annotations: {summary: "2000 messages wait for billing"}
  - interval: 1m
    input_series:
      - {series: 'hopgate_republish_failures_total{job="hopgate",instance="a",subscription="billing"}', values: 0x9 64x30}
    alert_rule_test:
      - {alertname: HopgateRepublishFailing, eval_time: 9m}
      - alertname: HopgateRepublishFailing
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, job: hopgate, subscription: billing}
            exp_annotations: {summary: "billing could not place a retry, a dead letter or a forward"}
  - interval: 1m
    input_series:
      - {series: 'hopgate_paused{job="hopgate",instance="a",subscription="billing"}', values: 0x9 1x70}
      - {series: 'hopgate_paused{job="hopgate",instance="b",subscription="billing"}', values: 0x80}
    alert_rule_test:
      - {alertname: HopgatePaused, eval_time: 9m}
      - alertname: HopgatePaused
        eval_time: 75m
        exp_alerts:
          - exp_labels: {severity: warning, job: hopgate, subscription: billing}
            exp_annotations: {summary: "billing has been paused for an hour"}
  - interval: 1m
    input_series:
      - {series: 'hopgate_routes_stale{job="hopgate",instance="a"}', values: 0x9 1x30}
    alert_rule_test:
      - {alertname: HopgateRoutesRefused, eval_time: 9m}
      - alertname: HopgateRoutesRefused
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: hopgate, instance: a}
            exp_annotations: {summary: "a refuses its saved routes, and runs older ones"}
  - interval: 1m
    input_series:
      - {series: 'hopgate_outbox_oldest_age_seconds{job="hopgate",instance="a"}', values: 0+60x20}
      - {series: 'hopgate_outbox_bytes{job="hopgate",instance="a"}', values: 0+5x20}
      - {series: 'hopgate_outbox_max_bytes{job="hopgate",instance="a"}', values: 100x20}
    alert_rule_test:
      - {alertname: HopgateOutboxOld, eval_time: 9m}
      - {alertname: HopgateOutboxFilling, eval_time: 9m}
      - alertname: HopgateOutboxOld
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, job: hopgate, instance: a}
            exp_annotations: {summary: "An event has waited over 10 minutes on the disk of a"}
      - alertname: HopgateOutboxFilling
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: critical, job: hopgate, instance: a}
            exp_annotations: {summary: "The outbox of a is nearly full"}
  - interval: 1m
    input_series:
      - {series: 'hopgate_backlog_age_seconds{job="hopgate",instance="a",subscription="billing"}', values: 0+60x30}
      - {series: 'hopgate_backlog_age_seconds{job="hopgate",instance="a",subscription="ordered"}', values: 0+60x30}
      - {series: 'hopgate_backlog_age_seconds{job="hopgate",instance="b",subscription="ordered"}', values: 2x30}
      - {series: 'hopgate_history_behind_seconds{job="hopgate",instance="a"}', values: 0+60x30}
    alert_rule_test:
      - {alertname: HopgateBacklogOld, eval_time: 18m}
      - {alertname: HopgateHistoryBehind, eval_time: 4m}
      - alertname: HopgateBacklogOld
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: hopgate, subscription: billing}
            exp_annotations: {summary: "Messages have waited over 15 minutes for billing"}
      - alertname: HopgateHistoryBehind
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: hopgate, instance: a}
            exp_annotations: {summary: "a has not written its history for 5 minutes"}
  - interval: 1m
    input_series:
      - {series: 'hopgate_delayed_messages{job="hopgate",instance="a",state="waiting"}', values: 500x40}
      - {series: 'hopgate_delayed_messages{job="hopgate",instance="a",state="due"}', values: 0x3 40 0x4 7x30}
      - {series: 'hopgate_delayed_messages{job="hopgate",instance="b",state="due"}', values: 0x3 40 0x4 7x30}
    alert_rule_test:
      - {alertname: HopgateDelayedStuck, eval_time: 9m}
      - {alertname: HopgateDelayedOverdue, eval_time: 16m}
      - alertname: HopgateDelayedStuck
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical, job: hopgate}
            exp_annotations: {summary: "7 delayed messages are due, and wait for a replica to publish them"}
  - interval: 1m
    input_series:
      - {series: 'hopgate_delayed_messages{job="hopgate",instance="a",state="overdue"}', values: 0x9 2x2 0 2x26}
      - {series: 'hopgate_releases_total{job="hopgate",instance="a",message="reminder",outcome="released_unrouted"}', values: 0x9 1x30}
    alert_rule_test:
      - {alertname: HopgateDelayedOverdue, eval_time: 9m}
      - {alertname: HopgateUnrouted, eval_time: 9m}
      - alertname: HopgateDelayedOverdue
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job: hopgate}
            exp_annotations: {summary: "2 delayed messages are overdue"}
      - alertname: HopgateUnrouted
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, job: hopgate, message: reminder}
            exp_annotations: {summary: "No queue takes reminder"}
