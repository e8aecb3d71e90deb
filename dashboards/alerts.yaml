# Replicas serve the same series about jobs, so those are merged first. Aggregations name what they drop, which keeps
# the labels of --metric-label for routing.
groups:
  - name: trainledger-jobs
    rules:
      # `reason` is dropped so that a change from one reason to another does not restart the wait.
      # The second half covers the jobs that the cap leaves without series of their own.
      - alert: TrainledgerJobStuck
        expr: |
          max without (instance, pod, reason) (trainledger_job_stuck{reason!~"Stalled|Queued"})
          or ignoring (name)
          max without (instance, pod, reason, runtime) (trainledger_jobs_stuck{reason!~"Stalled|Queued"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ or $labels.name "A job" }} in {{ $labels.namespace }} is stuck'
          description: '`trainledger get jobs -n {{ $labels.namespace }}` gives the reason.'

      # The service has already waited for --stall-after.
      - alert: TrainledgerJobStalled
        expr: |
          max without (instance, pod, reason) (trainledger_job_stuck{reason="Stalled"})
          or ignoring (name)
          max without (instance, pod, reason, runtime) (trainledger_jobs_stuck{reason="Stalled"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ or $labels.name "A job" }} in {{ $labels.namespace }} holds its nodes and makes no progress'

      # Waiting in a queue is ordinary, up to a point.
      - alert: TrainledgerJobQueuedLong
        expr: max without (instance, pod, reason) (trainledger_job_stuck{reason="Queued"})
        for: 12h
        labels: {severity: info}
        annotations:
          summary: '{{ $labels.name }} in {{ $labels.namespace }} has been in its queue for 12 hours'

      - alert: TrainledgerStudyStuck
        expr: max without (instance, pod, reason) (trainledger_study_stuck{reason!="Queued"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Study {{ $labels.study }} in {{ $labels.namespace }} is stuck

      # The counters live in the store, so present less lowest is exact even if the pod was replaced in between.
      - record: trainledger:jobs_finished:increase1h
        expr: |
          sum without (kind, runtime) (
            max without (instance, pod) (trainledger_jobs_finished_total)
            - min without (instance, pod) (min_over_time(trainledger_jobs_finished_total[1h]))
          )

      - alert: TrainledgerFailureRateHigh
        expr: |
          sum without (phase) (trainledger:jobs_finished:increase1h{phase="Failed"} >= 5)
          / sum without (phase) (trainledger:jobs_finished:increase1h{phase=~"Failed|Succeeded"})
          > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | humanizePercentage }} of the jobs that ended in {{ $labels.namespace }} in the last hour failed'

  - name: trainledger-service
    rules:
      - alert: TrainledgerLagging
        expr: max without (instance, pod) (trainledger_reducer_lag_seconds) > 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: trainledger is {{ $value | humanizeDuration }} behind with its input

      - alert: TrainledgerEffectPending
        expr: max without (instance, pod) (trainledger_oldest_pending_effect_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: trainledger has been trying to make a change for {{ $value | humanizeDuration }}

      - alert: TrainledgerNotReady
        expr: max without (instance, pod) (trainledger_ready) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: trainledger is not up to date with where its jobs run
          description: Its /readyz says why.

      # An installation that was seen within a day is missed even if another one is well.
      - alert: TrainledgerNoLeader
        expr: |
          (
            group without (instance, pod) (max_over_time(trainledger_leader[1d]))
            unless max without (instance, pod) (trainledger_leader) == 1
          )
          or absent_over_time(trainledger_leader[1d])
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No trainledger is recording, or none can be scraped

      - alert: TrainledgerDiskFilling
        expr: min without (instance, pod) (trainledger_store_free_bytes / trainledger_store_capacity_bytes) < 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The disk of trainledger's store has {{ $value | humanizePercentage }} left

      - alert: TrainledgerStoreUnwritable
        expr: min without (instance, pod) (trainledger_store_writable) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: trainledger cannot write to its store, and acts on nothing until it can
