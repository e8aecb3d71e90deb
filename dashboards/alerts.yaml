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

      # The service has already waited for as long as the job may be silent.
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

  - name: trainledger-recovery
    rules:
      # A young job's time is mostly its start.
      - alert: TrainledgerGoodputLow
        expr: |
          max without (instance, pod) (trainledger_job_goodput_ratio) < 0.8
          and sum without (use) (max without (instance, pod) (trainledger_job_time_seconds)) > 6 * 3600
          and on (namespace, kind, name) trainledger_job_info{phase=~"Pending|Running"}
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.name }} in {{ $labels.namespace }} has a goodput of {{ $value | humanizePercentage }}'
          description: '`trainledger describe {{ $labels.name }} -n {{ $labels.namespace }}` says what took the rest.'

      - alert: TrainledgerJobRecoveringOften
        expr: |
          max without (instance, pod) (trainledger_job_recoveries)
          - min without (instance, pod) (min_over_time(trainledger_job_recoveries[1h]))
          >= 3
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.name }} in {{ $labels.namespace }} was restarted {{ $value }} times in the last hour'

      # Only a job with recovery has job_recoveries. Here and below, a trial is left to its study.
      - alert: TrainledgerJobNotRecovered
        expr: |
          max without (instance, pod) (trainledger_job_recoveries)
          and on (namespace, kind, name) trainledger_job_info{phase="Failed", study=""}
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.name }} in {{ $labels.namespace }} has failed, and is not restarted'

      - alert: TrainledgerJobDiverged
        expr: |
          max without (instance, pod) (trainledger_job_diverged)
          and on (namespace, kind, name) trainledger_job_info{study=""}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The loss of {{ $labels.name }} in {{ $labels.namespace }} is not finite

      - alert: TrainledgerJobSlow
        expr: max without (instance, pod) (trainledger_job_slow)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.name }} in {{ $labels.namespace }} has slowed down, and stays slow'

      # An operator knows of their own quarantines.
      - alert: TrainledgerNodeQuarantined
        expr: max without (instance, pod) (trainledger_node_quarantined{by="trainledger"})
        labels: {severity: warning}
        annotations:
          summary: Node {{ $labels.node }} is in quarantine
          description: '`trainledger nodes` gives the reason.'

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
