# For `promtool test rules`, once test_alerts.py has added the rules and their runbooks.
# A check with no exp_alerts expects silence. Series have a value a minute.
tests:
  - name: a scheduler that vanishes is missed, whatever another farm's does
    interval: 1m
    input_series:
      - {series: 'up{farm="$farm", component="scheduler"}', values: 1x10 stale}
      - {series: 'up{farm="other", component="scheduler"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 14m, alertname: DeskfarmSchedulerDown}
      - eval_time: 17m
        alertname: DeskfarmSchedulerDown
        exp_alerts:
          - exp_labels: {farm: $farm, severity: critical}
            exp_annotations:
              summary: No scheduler answers, so no episode starts. Read its pod's events and log.

  - name: a restart of Redis passes, and a longer absence does not
    interval: 1m
    input_series:
      - {series: 'deskfarm_ledger_up{farm="$farm"}', values: 1 0 0 1 0x5}
    alert_rule_test:
      - {eval_time: 2m, alertname: DeskfarmLedgerDown}
      - eval_time: 7m
        alertname: DeskfarmLedgerDown
        exp_alerts:
          - exp_labels: {farm: $farm, severity: critical}
            exp_annotations: {summary: The scheduler cannot use Redis. Runs go on once it is back.}

  - name: having no workers matters only when there is work
    interval: 1m
    input_series:
      - {series: 'deskfarm_slots{farm="$farm"}', values: 0x40}
      - {series: 'deskfarm_wanted_slots{farm="$farm"}', values: 0x20 7x20}
    alert_rule_test:
      - {eval_time: 20m, alertname: DeskfarmNoWorkers}
      - eval_time: 35m
        alertname: DeskfarmNoWorkers
        exp_alerts:
          - exp_labels: {farm: $farm, severity: critical}
            exp_annotations: {summary: "7 episodes could run, and no worker is connected."}

  - name: one failure on a quiet farm is no alarm, and a quarter of a busy one's is
    interval: 1m
    input_series:
      - {series: 'deskfarm_episodes_total{farm="$farm", outcome="failed"}', values: 0x5 1x35 1+1x60}
      - {series: 'deskfarm_episodes_total{farm="$farm", outcome="unsolved"}', values: 0x41 0+3x60}
    alert_rule_test:
      - {eval_time: 25m, alertname: DeskfarmEpisodesFailing}
      - eval_time: 90m
        alertname: DeskfarmEpisodesFailing
        exp_alerts:
          - exp_labels: {farm: $farm, severity: warning}
            exp_annotations:
              summary: 25% of episodes end with no score. `deskfarm episodes RUN` gives each one's cause.

  - name: evictions are no fault, and failing set-ups are
    interval: 1m
    input_series:
      - {series: 'deskfarm_episodes_total{farm="$farm"}', values: 0+4x90}
      - {series: 'deskfarm_retries_total{farm="$farm", cause="evicted"}', values: 0+4x90}
      - {series: 'deskfarm_retries_total{farm="$farm", cause="setup"}', values: 0x40 0+2x50}
    alert_rule_test:
      - {eval_time: 40m, alertname: DeskfarmAttemptsRetried}
      - eval_time: 85m
        alertname: DeskfarmAttemptsRetried
        exp_alerts:
          - exp_labels: {farm: $farm, severity: warning, cause: setup}
            exp_annotations: {summary: Many attempts are retried for a fault of the setup.}

  - name: a run that scores nothing has stalled, unlike a slow one and a finished one
    interval: 1m
    input_series:
      - {series: 'deskfarm_run_episodes{farm="$farm", run="stuck", owner="al", state="pending"}', values: 9x99}
      - {series: 'deskfarm_run_episodes{farm="$farm", run="stuck", owner="al", state="scored"}', values: 3x99}
      - {series: 'deskfarm_run_episodes{farm="$farm", run="slow", owner="al", state="running"}', values: 1x99}
      - {series: 'deskfarm_run_episodes{farm="$farm", run="slow", owner="al", state="scored"}', values: 0x60 1x39}
      - {series: 'deskfarm_run_episodes{farm="$farm", run="done", owner="al", state="running"}', values: 0x99}
      - {series: 'deskfarm_run_episodes{farm="$farm", run="done", owner="al", state="scored"}', values: 5x99}
    alert_rule_test:
      - {eval_time: 80m, alertname: DeskfarmRunStalled}
      - eval_time: 95m
        alertname: DeskfarmRunStalled
        exp_alerts:
          - exp_labels: {farm: $farm, severity: warning, run: stuck, owner: al}
            exp_annotations: {summary: The run stuck of al has scored nothing for 90 minutes.}

  - name: a pool has time to load, and may be off while nobody wants it
    interval: 1m
    input_series:
      - {series: 'deskfarm_pool_replicas{farm="$farm", pool="wanted"}', values: 0x30}
      - {series: 'deskfarm_pool_episodes{farm="$farm", pool="wanted", state="pending"}', values: 5x30}
      - {series: 'deskfarm_pool_replicas{farm="$farm", pool="off"}', values: 0x30}
      - {series: 'deskfarm_pool_episodes{farm="$farm", pool="off", state="pending"}', values: 0x30}
    alert_rule_test:
      - {eval_time: 15m, alertname: DeskfarmPoolDown}
      - eval_time: 25m
        alertname: DeskfarmPoolDown
        exp_alerts:
          - exp_labels: {farm: $farm, severity: critical, pool: wanted}
            exp_annotations: {summary: "Episodes wait for the pool wanted, which has no replica ready."}

  - name: requests that queue for a second are fine, and for 45 are not
    interval: 1m
    input_series:
      - {series: 'vllm:request_queue_time_seconds_count{farm="$farm", pool="a"}', values: 0+10x70}
      - {series: 'vllm:request_queue_time_seconds_sum{farm="$farm", pool="a"}', values: 0+10x30 750+450x39}
    alert_rule_test:
      - {eval_time: 30m, alertname: DeskfarmPoolQueueSlow}
      - eval_time: 65m
        alertname: DeskfarmPoolQueueSlow
        exp_alerts:
          - exp_labels: {farm: $farm, severity: warning, pool: a}
            exp_annotations:
              summary: >-
                Requests wait 45s in the pool a while their desktops idle.
                Add replicas, or lower its queue.

  - name: a store that loses 60 MB a minute is announced once it has under 12 hours left
    interval: 1m
    input_series:
      - {series: 'minio_cluster_capacity_usable_free_bytes{farm="$farm"}', values: 46800000000-60000000x120}
    alert_rule_test:
      - {eval_time: 55m, alertname: DeskfarmStoreFillingUp}
      - eval_time: 120m
        alertname: DeskfarmStoreFillingUp
        exp_alerts:
          - exp_labels: {farm: $farm, severity: warning}
            exp_annotations:
              summary: The store will be full in 11h 0m 0s. Grow its volume, or delete runs.

  - name: a store that stands still or empties is not filling, though it may be nearly full
    interval: 1m
    input_series:
      - {series: 'minio_cluster_capacity_usable_free_bytes{farm="$farm"}', values: 2000000000x30 50000000000x30}
      - {series: 'minio_cluster_capacity_usable_total_bytes{farm="$farm"}', values: 100000000000x61}
    alert_rule_test:
      - {eval_time: 30m, alertname: DeskfarmStoreFillingUp}
      - {eval_time: 60m, alertname: DeskfarmStoreFillingUp}
      - {eval_time: 60m, alertname: DeskfarmStoreNearlyFull}
      - eval_time: 30m
        alertname: DeskfarmStoreNearlyFull
        exp_alerts:
          - exp_labels: {farm: $farm, severity: critical}
            exp_annotations: {summary: "Only 2% of the store is free. Grow its volume, or delete runs."}
