# The chart fills in $namespace, $release, and $farm, which is NAMESPACE/RELEASE.
#
# Each rule is a signal, then its threshold. The signal has a value on a healthy farm too, which is
# how a test tells a quiet rule from one that could never fire.
#
# A runbook says what its alert means, gives commands that only look, and says what to do. It goes
# out with the alert, and `python -m scripts.reference` puts it in the manual.
groups:
  - name: deskfarm
    rules:
      - alert: DeskfarmSchedulerDown
        expr: (sum(up{farm="$farm", component="scheduler"}) or vector(0)) < 1
        for: 5m
        labels: {farm: $farm, severity: critical}
        annotations:
          summary: No scheduler answers, so no episode starts. Read its pod's events and log.
          runbook: |
            Prometheus reaches no scheduler. Running episodes still end and store their results, but
            no new one starts, and clients and the viewer get no answer.

                kubectl -n $namespace describe pods -l app.kubernetes.io/instance=$release,app.kubernetes.io/component=scheduler
                kubectl -n $namespace logs deployment/$release-scheduler --tail=30

            If the log names the store, Redis or a setting, correct that value. After `OOMKilled`,
            raise `scheduler.resources.limits.memory`. A pending pod's events say what no node has.
            If the pods are ready, Prometheus cannot reach them, so add a Prometheus of your own to
            `monitoring.allowFrom`. Runs go on by themselves afterwards.

      - alert: DeskfarmLedgerDown
        expr: max(deskfarm_ledger_up{farm="$farm"}) < 1
        for: 2m
        labels: {farm: $farm, severity: critical}
        annotations:
          summary: The scheduler cannot use Redis. Runs go on once it is back.
          runbook: |
            No scheduler can use Redis, so no episode starts or ends. Scores are safe in the store.

                kubectl -n $namespace logs deployment/$release-scheduler --tail=30
                kubectl -n $namespace describe pod/$release-redis-0
                kubectl -n $namespace exec pod/$release-redis-0 -- redis-cli info memory persistence

            The scheduler's log has Redis's own error. After `OOMKilled`, raise
            `redis.resources.limits.memory`. `MISCONF` means that its disk is full, so grow the
            claim `data-$release-redis-0`. For your own Redis, check the server that
            `redis.urlSecret` names. If its data is beyond repair, start it empty: runs are rebuilt
            from the store, and the episodes that were running start again.

      - alert: DeskfarmNoWorkers
        expr: >-
          max(deskfarm_wanted_slots{farm="$farm"}) * (max(deskfarm_slots{farm="$farm"}) == bool 0)
          > 0
        for: 10m
        labels: {farm: $farm, severity: critical}
        annotations:
          summary: "{{ $value }} episodes could run, and no worker is connected."
          runbook: |
            Episodes wait, and no worker has sent a heartbeat to Redis for ten minutes.

                kubectl -n $namespace describe deployment/$release-worker
                kubectl -n $namespace describe pods -l app.kubernetes.io/instance=$release,app.kubernetes.io/component=worker
                kubectl -n $namespace logs deployment/$release-worker --tail=30

            If no pod is wanted, raise `workers.replicas`, or with `monitoring.keda.enabled` see
            that KEDA reaches Prometheus. Pending pods need nodes that fit
            `workers.resources.requests`. A worker that keeps restarting logs the cause. Waiting
            episodes start as soon as one is up.

      # The floor of 20 keeps one failure on a quiet farm from counting as a high share.
      - alert: DeskfarmEpisodesFailing
        expr: >-
          sum(increase(deskfarm_episodes_total{farm="$farm", outcome="failed"}[30m]))
          / clamp_min(sum(increase(deskfarm_episodes_total{farm="$farm"}[30m])), 20)
          > 0.1
        for: 5m
        labels: {farm: $farm, severity: warning}
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of episodes end with no score.
            `deskfarm episodes RUN` gives each one's cause.
          runbook: |
            Over a tenth of the last half hour's episodes ended with no score. The fault lies with
            the farm, a task or a model's server, and not with an agent.

                deskfarm runs
                deskfarm episodes RUN
                deskfarm doctor

            Find the runs with failures, and read each failure's cause. If only one run fails, tell
            its owner, or stop it with `deskfarm cancel RUN`. If all do, make the fix that
            `deskfarm doctor` prints. The command that started a run then plays its failed episodes
            again, except those whose failure is final.

      # Evictions and outages spend no attempt, and are the normal life of spot nodes.
      - alert: DeskfarmAttemptsRetried
        expr: >-
          sum by (cause) (
            increase(deskfarm_retries_total{farm="$farm", cause!~"evicted|outage|revoked"}[30m])
          ) / scalar(clamp_min(sum(increase(deskfarm_episodes_total{farm="$farm"}[30m])), 20))
          > 0.25
        for: 10m
        labels: {farm: $farm, severity: warning}
        annotations:
          summary: Many attempts are retried for a fault of the {{ $labels.cause }}.
          runbook: |
            Faults of one cause have put back over a quarter as many attempts as episodes ended.
            That wastes slots and tokens, and an episode fails once it has met its run's
            `max_attempts`.

                kubectl -n $namespace logs -l app.kubernetes.io/instance=$release,app.kubernetes.io/component=worker --tail=500 | grep Attempt
                kubectl -n $release-desktops get events --field-selector type=Warning

            Each log line has the run and the error. For `desktop`, look in the events for images
            that cannot be pulled, and for one bad node to drain. For `setup`, `grader` or `replay`,
            have the run's owner check the task, and raise `desktops.pod.requests` if full nodes
            make it time out. For `policy`, read the model server's log. `farm` is any other fault,
            and may be a bug to report with that line.

      # Longer than an agent's hour, and its set-up and grading.
      - alert: DeskfarmRunStalled
        expr: >-
          max by (run, owner) (deskfarm_run_episodes{farm="$farm", state=~"pending|running"})
          * (
            max by (run, owner) (changes(deskfarm_run_episodes{farm="$farm", state="scored"}[5m]))
            == bool 0
          )
          > 0
        for: 90m
        labels: {farm: $farm, severity: warning}
        annotations:
          summary: The run {{ $labels.run }} of {{ $labels.owner }} has scored nothing for 90 minutes.
          runbook: |
            The run has episodes left, and has gone without a score for longer than one should take.

                deskfarm attach {{ $labels.run }}
                deskfarm episodes {{ $labels.run }}
                deskfarm approvals

            A line that starts with `Waiting:` names what holds the run up, such as a quota, a pool
            or the store. If its episodes fail, their list gives the causes. Answer any command that
            waits for approval. If other runs hold every slot, raise `workers.replicas`. Long
            episodes and idle leased desktops may be intended, so ask the owner before you cancel
            the run.

      - alert: DeskfarmPoolDown
        expr: >-
          max by (pool) (deskfarm_pool_episodes{farm="$farm"})
          * (max by (pool) (deskfarm_pool_replicas{farm="$farm"}) == bool 0)
          > 0
        for: 20m
        labels: {farm: $farm, severity: critical}
        annotations:
          summary: Episodes wait for the pool {{ $labels.pool }}, which has no replica ready.
          runbook: |
            No replica of the pool has answered for 20 minutes. Its runs take no desktops meanwhile,
            and those whose episodes keep being put back stop.

                kubectl -n $namespace describe pods -l deskfarm/pool={{ $labels.pool }}
                kubectl -n $namespace logs deployment/$release-vllm-{{ $labels.pool }} --all-containers --tail=50

            With no pods, raise `inference.pools.POOL.replicas`, or check your own servers if the
            pool has `inference.pools.POOL.urls`. Pending pods lack a node with free GPUs. If the
            model does not fit, raise `inference.pools.POOL.gpus`. If it is still downloading, wait,
            and set `inference.pools.POOL.cacheClaim` for next time. The command that started a
            stopped run resumes it.

      - alert: DeskfarmPoolQueueSlow
        expr: >-
          sum by (pool) (rate(vllm:request_queue_time_seconds_sum{farm="$farm"}[10m]))
          / sum by (pool) (rate(vllm:request_queue_time_seconds_count{farm="$farm"}[10m]))
          > 30
        for: 15m
        labels: {farm: $farm, severity: warning}
        annotations:
          summary: >-
            Requests wait {{ $value | humanizeDuration }} in the pool {{ $labels.pool }} while their
            desktops idle. Add replicas, or lower its queue.
          runbook: |
            Requests wait over 30 s on average before vLLM starts on them. Scores are unaffected,
            but desktops are paid for while they idle.

                kubectl -n $namespace get pods -l deskfarm/pool={{ $labels.pool }}
                kubectl -n $namespace logs deployment/$release-vllm-{{ $labels.pool }} --tail=20

            Bring back any replica that is not ready. For more throughput, raise
            `inference.pools.POOL.replicas`. To hold fewer desktops instead, lower
            `inference.pools.POOL.queue`. If the panel "KV cache in use" stays near full, long
            prompts are the limit, so raise `inference.pools.POOL.gpus`.

      # Seconds until it is full, at the pace of the last hour. A full store pauses every run.
      - alert: DeskfarmStoreFillingUp
        expr: >-
          min(minio_cluster_capacity_usable_free_bytes{farm="$farm"})
          / clamp_min(-min(deriv(minio_cluster_capacity_usable_free_bytes{farm="$farm"}[1h])), 1)
          < 43200
        for: 15m
        labels: {farm: $farm, severity: warning}
        annotations:
          summary: >-
            The store will be full in {{ $value | humanizeDuration }}. Grow its volume, or delete runs.
          runbook: |
            At the last hour's pace, the chart's MinIO is full within 12 hours.

                kubectl -n $namespace get pvc/data-$release-minio-0
                deskfarm runs
                deskfarm jobs

            Training jobs' checkpoints fill it fastest. Save what is still wanted with
            `deskfarm export` or `deskfarm download`, and free the rest with `deskfarm delete NAME`.
            To grow the volume, raise `spec.resources.requests.storage` in that claim with
            `kubectl edit`, which needs a storage class that allows expansion. Changing
            `minio.storage.size` does not grow it.

      - alert: DeskfarmStoreNearlyFull
        expr: >-
          min(minio_cluster_capacity_usable_free_bytes{farm="$farm"})
          / min(minio_cluster_capacity_usable_total_bytes{farm="$farm"})
          < 0.05
        for: 5m
        labels: {farm: $farm, severity: critical}
        annotations:
          summary: >-
            Only {{ $value | humanizePercentage }} of the store is free. Grow its volume, or delete runs.
          runbook: |
            Under 5% of the chart's MinIO is free. Once it is full, every run pauses, and stops if
            that lasts. Stored scores are kept.

                kubectl -n $namespace get pvc/data-$release-minio-0
                deskfarm runs
                deskfarm jobs

            Free room now with `deskfarm delete NAME`, and stop any training job with
            `deskfarm cancel NAME`. To grow the volume, raise `spec.resources.requests.storage` in
            that claim with `kubectl edit`, which needs a storage class that allows expansion.
            Changing `minio.storage.size` does not grow it. The command that started a stopped run
            or job resumes it.
