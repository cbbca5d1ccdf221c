# Alert rules for Muster. docs/monitoring.md says what to do about each; alerts_test.yml tests them.
groups:
  - name: muster
    rules:
      - alert: MusterNodeDown
        expr: up{job="muster"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"

      - alert: MusterNotReady
        expr: muster_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} still waits for its first copy, and serves no listings"

      - alert: MusterGuardHolding
        expr: muster_guard_holding == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has stopped evicting, as many leases are late at once"

      - alert: MusterPeerDown
        expr: muster_peer_up == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach {{ $labels.peer }}"

      # A peer that is down lags too, and has its own alert.
      - alert: MusterPeerLagging
        expr: muster_peer_lag_seconds > 10 and muster_peer_up == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.peer }} is {{ $value | humanizeDuration }} behind {{ $labels.instance }}"

      - alert: MusterStoreDegraded
        expr: muster_store_degraded == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is not saving changes to its state directory"

      # The long window is for a task that runs rarely, as peer-refresh does with Eureka's ten minutes.
      - alert: MusterTaskFailing
        expr: |
          sum without (result) (increase(muster_task_runs_total{result!="success"}[15m])) > 0
          unless sum without (result) (increase(muster_task_runs_total{result="success"}[15m])) > 0
          or
          sum without (result) (increase(muster_task_runs_total{result!="success"}[2m])) > 1
          unless sum without (result) (increase(muster_task_runs_total{result="success"}[2m])) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The task {{ $labels.task }} on {{ $labels.instance }} no longer succeeds"

      - alert: MusterRefusingClients
        expr: increase(muster_http_refusals_total{limit=~"connections|watchers|work-queue|body-memory"}[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps turning clients away at its {{ $labels.limit }} limit"

      - alert: MusterReplyMemoryShort
        expr: sum without (kind) (increase(muster_reply_memory_drops_total[2m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps dropping cached listings or stalled readers at its reply-memory limit"

      - alert: MusterRegistryFull
        expr: muster_instances_refused > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has no room for {{ $value }} instances of the cluster"

      - alert: MusterCallersUntracked
        expr: increase(muster_callers_untracked_total[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has more callers than it can follow"

      # One mistyped password leaves the window before the alert fires.
      - alert: MusterLoginsFailing
        expr: increase(muster_login_failures_total[2m]) > 0
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} keeps refusing logins as {{ or $labels.user "an unknown user" }}'

      # Every node counts the same instances. A deploy's short failures end before the alert fires.
      - alert: MusterChecksFailing
        expr: max without (instance, state) (muster_check_instances{state="failing"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} instances renew their leases but fail their health checks"

      - alert: MusterChecksDoubted
        expr: max without (instance, state) (muster_check_instances{state="doubted"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} failing instances are still served, as none of their application passes"
