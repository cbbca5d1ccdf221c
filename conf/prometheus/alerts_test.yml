# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 30s

tests:
  - name: a restart is no outage
    interval: 1m
    input_series:
      - {series: 'up{job="muster",instance="a"}', values: 1 0 1 0 0 0 0}
      - {series: 'up{job="other",instance="b"}', values: 0x6}
      - {series: 'muster_ready{instance="a"}', values: 1 0 1 0 0 0 0}
    alert_rule_test:
      - {alertname: MusterNodeDown, eval_time: 90s}
      - {alertname: MusterNotReady, eval_time: 90s}
      - alertname: MusterNodeDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: muster, instance: a, severity: critical}
            exp_annotations: {summary: a cannot be scraped}
      - alertname: MusterNotReady
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations: {summary: "a still waits for its first copy, and serves no listings"}

  - name: the guard and the disk alert while they last
    interval: 1m
    input_series:
      - {series: 'muster_guard_holding{instance="a"}', values: 0 1 1 0}
      - {series: 'muster_store_degraded{instance="a"}', values: 0 1 1 0}
    alert_rule_test:
      - {alertname: MusterGuardHolding, eval_time: 90s}
      - {alertname: MusterStoreDegraded, eval_time: 90s}
      - alertname: MusterGuardHolding
        eval_time: 2m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "a has stopped evicting, as many leases are late at once"}
      - alertname: MusterStoreDegraded
        eval_time: 2m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations: {summary: a is not saving changes to its state directory}
      - {alertname: MusterGuardHolding, eval_time: 3m}
      - {alertname: MusterStoreDegraded, eval_time: 3m}

  - name: a peer is down or lagging, never both
    interval: 1m
    input_series:
      - {series: 'muster_peer_up{instance="a",peer="gone"}', values: 0x3}
      - {series: 'muster_peer_up{instance="a",peer="slow"}', values: 1x3}
      - {series: 'muster_peer_up{instance="a",peer="well"}', values: 1x3}
      - {series: 'muster_peer_lag_seconds{instance="a",peer="gone"}', values: 60+60x3}
      - {series: 'muster_peer_lag_seconds{instance="a",peer="slow"}', values: 45x3}
      - {series: 'muster_peer_lag_seconds{instance="a",peer="well"}', values: 0.5 20 0.5 20}
    alert_rule_test:
      - {alertname: MusterPeerDown, eval_time: 1m}
      - alertname: MusterPeerDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: a, peer: gone, severity: warning}
            exp_annotations: {summary: a cannot reach gone}
      - alertname: MusterPeerLagging
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: a, peer: slow, severity: warning}
            exp_annotations: {summary: slow is 45s behind a}

  - name: a frequent task alerts within minutes, unless it also succeeds
    interval: 30s
    input_series:
      - {series: 'muster_task_runs_total{instance="a",task="stuck",result="success"}', values: 0+30x4 120x16}
      - {series: 'muster_task_runs_total{instance="a",task="stuck",result="rejection"}', values: 0x4 0+30x16}
      - {series: 'muster_task_runs_total{instance="a",task="flaky",result="success"}', values: 0+20x20}
      - {series: 'muster_task_runs_total{instance="a",task="flaky",result="failure"}', values: 0+10x20}
    alert_rule_test:
      - {alertname: MusterTaskFailing, eval_time: 3m}
      - alertname: MusterTaskFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: a, task: stuck, severity: warning}
            exp_annotations: {summary: The task stuck on a no longer succeeds}

  - name: a task that runs every ten minutes alerts between its runs, until it succeeds
    interval: 1m
    input_series:
      - {series: 'muster_task_runs_total{instance="a",task="peer-refresh",result="success"}', values: 1x9 2x29 3x9}
      - {series: 'muster_task_runs_total{instance="a",task="peer-refresh",result="failure"}', values: 0x19 1x9 2x19}
    alert_rule_test:
      - {alertname: MusterTaskFailing, eval_time: 19m}
      - alertname: MusterTaskFailing
        eval_time: 38m
        exp_alerts:
          - exp_labels: {instance: a, task: peer-refresh, severity: warning}
            exp_annotations: {summary: The task peer-refresh on a no longer succeeds}
      - {alertname: MusterTaskFailing, eval_time: 41m}

  - name: only lasting refusals for lack of room alert
    interval: 30s
    input_series:
      - {series: 'muster_http_refusals_total{instance="a",limit="watchers"}', values: 0+5x20}
      - {series: 'muster_http_refusals_total{instance="a",limit="connections"}', values: 0x10 50x10}
      - {series: 'muster_http_refusals_total{instance="a",limit="request-head"}', values: 0+5x20}
    alert_rule_test:
      - alertname: MusterRefusingClients
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: a, limit: watchers, severity: warning}
            exp_annotations: {summary: a keeps turning clients away at its watchers limit}

  - name: only a lasting shortage of reply memory alerts
    interval: 30s
    input_series:
      - {series: 'muster_reply_memory_drops_total{instance="a",kind="cached"}', values: 0+5x30}
      - {series: 'muster_reply_memory_drops_total{instance="a",kind="reader"}', values: 0x30}
      - {series: 'muster_reply_memory_drops_total{instance="b",kind="reader"}', values: 0x20 50x10}
    alert_rule_test:
      - {alertname: MusterReplyMemoryShort, eval_time: 9m}
      - alertname: MusterReplyMemoryShort
        eval_time: 12m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: a keeps dropping cached listings or stalled readers at its reply-memory limit}

  - name: a node that has no room for its peers' instances alerts until it has
    interval: 30s
    input_series:
      - {series: 'muster_instances_refused{instance="a"}', values: 0x3 7x5 0x5}
    alert_rule_test:
      - alertname: MusterRegistryFull
        eval_time: 4m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations: {summary: a has no room for 7 instances of the cluster}
      - {alertname: MusterRegistryFull, eval_time: 6m}

  - name: only a table of callers that stays full alerts
    interval: 30s
    input_series:
      - {series: 'muster_callers_untracked_total{instance="a"}', values: 0+5x20}
      - {series: 'muster_callers_untracked_total{instance="b"}', values: 0x10 50x10}
    alert_rule_test:
      - alertname: MusterCallersUntracked
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: a has more callers than it can follow}

  - name: a service with a wrong password alerts, and one mistyped password does not
    interval: 30s
    input_series:
      - {series: 'muster_login_failures_total{instance="a",user="orders"}', values: 0+1x10 10x10}
      - {series: 'muster_login_failures_total{instance="a",user="ops"}', values: 0 1x20}
      - {series: 'muster_login_failures_total{instance="b"}', values: 0+1x10 10x10}
    alert_rule_test:
      - {alertname: MusterLoginsFailing, eval_time: 2m}
      - alertname: MusterLoginsFailing
        eval_time: 4m
        exp_alerts:
          - exp_labels: {instance: a, user: orders, severity: warning}
            exp_annotations: {summary: a keeps refusing logins as orders}
          - exp_labels: {instance: b, severity: warning}
            exp_annotations: {summary: b keeps refusing logins as an unknown user}
      - {alertname: MusterLoginsFailing, eval_time: 9m}

  - name: lasting failures of checks alert once for the cluster, and a short one does not
    interval: 30s
    input_series:
      - {series: 'muster_check_instances{job="muster",instance="a",state="failing"}', values: 2x12 0x3 1x3 0x10}
      - {series: 'muster_check_instances{job="muster",instance="b",state="failing"}', values: 2x12 0x18}
      - {series: 'muster_check_instances{job="muster",instance="a",state="doubted"}', values: 0x20 3x10}
      - {series: 'muster_check_instances{job="muster",instance="a",state="passing"}', values: 9x30}
    alert_rule_test:
      - alertname: MusterChecksFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: muster, severity: warning}
            exp_annotations: {summary: 2 instances renew their leases but fail their health checks}
      - {alertname: MusterChecksFailing, eval_time: 10m}
      - {alertname: MusterChecksDoubted, eval_time: 10m}
      - alertname: MusterChecksDoubted
        eval_time: 13m
        exp_alerts:
          - exp_labels: {job: muster, severity: critical}
            exp_annotations: {summary: "3 failing instances are still served, as none of their application passes"}
