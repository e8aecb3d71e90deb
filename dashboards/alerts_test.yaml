# promtool test rules dashboards/alerts_test.yaml
rule_files: [alerts.yaml]
tests:
  - name: A stuck job alerts once, with its team and queue, whatever the replicas and the changes of reason
    interval: 1m
    input_series:
      - series: trainledger_job_stuck{pod="a", instance="a", namespace="ml", name="train", label_team="vision", label_queue="q", reason="Unschedulable"}
        values: 1x9 stale
      - series: trainledger_job_stuck{pod="a", instance="a", namespace="ml", name="train", label_team="vision", label_queue="q", reason="ImagePullBackOff"}
        values: _x10 1x10 stale
      - series: trainledger_job_stuck{pod="b", instance="b", namespace="ml", name="train", label_team="vision", label_queue="q", reason="ImagePullBackOff"}
        values: _x10 1x10 stale
      - series: trainledger_jobs_stuck{pod="a", instance="a", namespace="ml", runtime="torch", label_team="vision", label_queue="q", reason="ImagePullBackOff"}
        values: 1x20 0x10
    alert_rule_test:
      - {eval_time: 14m, alertname: TrainledgerJobStuck}
      - eval_time: 16m
        alertname: TrainledgerJobStuck
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ml, name: train, label_team: vision, label_queue: q}
            exp_annotations:
              summary: train in ml is stuck
              description: "`trainledger get jobs -n ml` gives the reason."
      - {eval_time: 16m, alertname: TrainledgerJobStalled}
      - {eval_time: 22m, alertname: TrainledgerJobStuck}

  - name: A stall is its own alert
    interval: 1m
    input_series:
      - series: trainledger_job_stuck{pod="a", instance="a", namespace="ml", name="train", label_team="vision", reason="Stalled"}
        values: 1x20
      - series: trainledger_job_stuck{pod="b", instance="b", namespace="ml", name="train", label_team="vision", reason="Stalled"}
        values: 1x20
      - series: trainledger_jobs_stuck{pod="a", instance="a", namespace="ml", runtime="torch", label_team="vision", reason="Stalled"}
        values: 1x20
    alert_rule_test:
      - {eval_time: 4m, alertname: TrainledgerJobStalled}
      - eval_time: 6m
        alertname: TrainledgerJobStalled
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ml, name: train, label_team: vision}
            exp_annotations: {summary: train in ml holds its nodes and makes no progress}
      - {eval_time: 20m, alertname: TrainledgerJobStuck}

  - name: Jobs beyond the cap alert without a name
    interval: 1m
    input_series:
      - series: trainledger_jobs_stuck{namespace="ml", runtime="torch", label_team="speech", reason="Unschedulable"}
        values: 2x20
      - series: trainledger_jobs_stuck{namespace="ml", runtime="torch", label_team="speech", reason="Stalled"}
        values: 1x20
      - series: trainledger_jobs_stuck{namespace="ml", runtime="torch", label_team="vision", reason="Stalled"}
        values: 0x20
    alert_rule_test:
      - eval_time: 16m
        alertname: TrainledgerJobStuck
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ml, label_team: speech}
            exp_annotations:
              summary: A job in ml is stuck
              description: "`trainledger get jobs -n ml` gives the reason."
      - eval_time: 16m
        alertname: TrainledgerJobStalled
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ml, label_team: speech}
            exp_annotations: {summary: A job in ml holds its nodes and makes no progress}

  - name: Waiting in a queue alerts only after half a day
    interval: 1m
    input_series:
      - {series: 'trainledger_job_stuck{namespace="ml", name="train", label_queue="q", reason="Queued"}', values: 1x730}
      - {series: 'trainledger_jobs_stuck{namespace="ml", runtime="torch", label_queue="q", reason="Queued"}', values: 1x730}
      - {series: 'trainledger_study_stuck{namespace="ml", study="tune", reason="Queued"}', values: 1x730}
    alert_rule_test:
      - {eval_time: 11h, alertname: TrainledgerJobStuck}
      - {eval_time: 11h, alertname: TrainledgerStudyStuck}
      - {eval_time: 11h, alertname: TrainledgerJobQueuedLong}
      - eval_time: 12h5m
        alertname: TrainledgerJobQueuedLong
        exp_alerts:
          - exp_labels: {severity: info, namespace: ml, name: train, label_queue: q}
            exp_annotations: {summary: train in ml has been in its queue for 12 hours}

  - name: A stuck study
    interval: 1m
    input_series:
      - {series: 'trainledger_study_stuck{pod="a", namespace="ml", study="tune", reason="Unschedulable"}', values: 1x20}
      - {series: 'trainledger_study_stuck{pod="b", namespace="ml", study="tune", reason="Unschedulable"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 14m, alertname: TrainledgerStudyStuck}
      - eval_time: 16m
        alertname: TrainledgerStudyStuck
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ml, study: tune}
            exp_annotations: {summary: Study tune in ml is stuck}

  - name: Failures count across a replaced pod, and once for all replicas
    interval: 1m
    input_series:
      # 6 of 8 fail, half of them under each pod. Deleted jobs do not count.
      - {series: 'trainledger_jobs_finished_total{pod="a", namespace="ml", label_team="vision", phase="Failed"}', values: 100+1x3 stale}
      - {series: 'trainledger_jobs_finished_total{pod="b", namespace="ml", label_team="vision", phase="Failed"}', values: _x5 104 105 106x90}
      - {series: 'trainledger_jobs_finished_total{pod="b", namespace="ml", label_team="vision", phase="Succeeded"}', values: _x5 7 8 9x90}
      - {series: 'trainledger_jobs_finished_total{pod="b", namespace="ml", label_team="vision", phase="Deleted"}', values: _x5 0+1x90}
      # Too few, unless the replicas were added up.
      - {series: 'trainledger_jobs_finished_total{pod="a", namespace="ml", label_team="few", phase="Failed"}', values: 0 4x90}
      - {series: 'trainledger_jobs_finished_total{pod="b", namespace="ml", label_team="few", phase="Failed"}', values: 0 4x90}
      # A rebuild no longer finds the jobs that were pruned.
      - {series: 'trainledger_jobs_finished_total{pod="a", namespace="ml", label_team="pruned", phase="Failed"}', values: 50x3 2x90}
      # Many, among more that succeed.
      - {series: 'trainledger_jobs_finished_total{pod="a", namespace="ml", label_team="busy", phase="Failed"}', values: 0+1x90}
      - {series: 'trainledger_jobs_finished_total{pod="a", namespace="ml", label_team="busy", phase="Succeeded"}', values: 0+2x90}
    alert_rule_test:
      - {eval_time: 9m, alertname: TrainledgerFailureRateHigh}
      - eval_time: 15m
        alertname: TrainledgerFailureRateHigh
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ml, label_team: vision}
            exp_annotations: {summary: 75% of the jobs that ended in ml in the last hour failed}
      - {eval_time: 70m, alertname: TrainledgerFailureRateHigh}

  - name: Low goodput alerts for a job that is old enough and goes on
    interval: 1m
    input_series:
      - {series: 'trainledger_job_goodput_ratio{pod="a", namespace="ml", name="train", label_team="vision"}', values: 0.75x60}
      - {series: 'trainledger_job_goodput_ratio{pod="b", namespace="ml", name="train", label_team="vision"}', values: 0.75x60}
      - {series: 'trainledger_job_time_seconds{pod="a", namespace="ml", name="train", label_team="vision", use="productive"}', values: 18000x60}
      - {series: 'trainledger_job_time_seconds{pod="a", namespace="ml", name="train", label_team="vision", use="lost"}', values: 6000x60}
      - {series: 'trainledger_job_info{pod="a", namespace="ml", name="train", phase="Running"}', values: 1x40 stale}
      - {series: 'trainledger_job_info{pod="a", namespace="ml", name="train", phase="Succeeded"}', values: _x41 1x15}
      # Too young, unless the replicas were added up.
      - {series: 'trainledger_job_goodput_ratio{pod="a", namespace="ml", name="young"}', values: 0.5x60}
      - {series: 'trainledger_job_time_seconds{pod="a", namespace="ml", name="young", use="startup"}', values: 12000x60}
      - {series: 'trainledger_job_time_seconds{pod="b", namespace="ml", name="young", use="startup"}', values: 12000x60}
      - {series: 'trainledger_job_info{pod="a", namespace="ml", name="young", phase="Running"}', values: 1x60}
      - {series: 'trainledger_job_goodput_ratio{pod="a", namespace="ml", name="well"}', values: 0.97x60}
      - {series: 'trainledger_job_time_seconds{pod="a", namespace="ml", name="well", use="productive"}', values: 90000x60}
      - {series: 'trainledger_job_info{pod="a", namespace="ml", name="well", phase="Running"}', values: 1x60}
    alert_rule_test:
      - {eval_time: 29m, alertname: TrainledgerGoodputLow}
      - eval_time: 31m
        alertname: TrainledgerGoodputLow
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ml, name: train, label_team: vision}
            exp_annotations:
              summary: train in ml has a goodput of 75%
              description: "`trainledger describe train -n ml` says what took the rest."
      - {eval_time: 42m, alertname: TrainledgerGoodputLow}

  - name: Recoveries alert if they come close together, and count across a replaced pod
    interval: 1m
    input_series:
      - {series: 'trainledger_job_recoveries{pod="a", namespace="ml", name="train"}', values: 7x5 8 9 stale}
      - {series: 'trainledger_job_recoveries{pod="b", namespace="ml", name="train"}', values: _x9 9 10x90}
      - {series: 'trainledger_job_recoveries{pod="a", namespace="ml", name="steady"}', values: 20x9 21x39 22x39 23x19}
    alert_rule_test:
      - {eval_time: 9m, alertname: TrainledgerJobRecoveringOften}
      - eval_time: 11m
        alertname: TrainledgerJobRecoveringOften
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ml, name: train}
            exp_annotations: {summary: train in ml was restarted 3 times in the last hour}
      - {eval_time: 95m, alertname: TrainledgerJobRecoveringOften}

  - name: A failure alerts if the job had recovery and is no trial
    interval: 1m
    input_series:
      - {series: 'trainledger_job_recoveries{namespace="ml", name="train", label_team="vision"}', values: 0x20}
      - {series: 'trainledger_job_info{namespace="ml", name="train", phase="Running"}', values: 1x4 stale}
      - {series: 'trainledger_job_info{namespace="ml", name="train", phase="Failed"}', values: _x5 1x15}
      - {series: 'trainledger_job_info{namespace="ml", name="plain", phase="Failed"}', values: 1x20}
      - {series: 'trainledger_job_recoveries{namespace="ml", name="trial"}', values: 0x20}
      - {series: 'trainledger_job_info{namespace="ml", name="trial", phase="Failed", study="tune"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 4m, alertname: TrainledgerJobNotRecovered}
      - eval_time: 6m
        alertname: TrainledgerJobNotRecovered
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ml, name: train, label_team: vision}
            exp_annotations: {summary: "train in ml has failed, and is not restarted"}

  - name: A slow job alerts, and so does a diverged one that is no trial and does not come back
    interval: 1m
    input_series:
      - {series: 'trainledger_job_slow{pod="a", namespace="ml", name="train"}', values: 1x20}
      - {series: 'trainledger_job_slow{pod="b", namespace="ml", name="train"}', values: 1x20}
      - {series: 'trainledger_job_diverged{pod="a", namespace="ml", name="train"}', values: 1 1 stale _x7 1x10}
      - {series: 'trainledger_job_info{pod="a", namespace="ml", name="train"}', values: 1x20}
      - {series: 'trainledger_job_diverged{pod="a", namespace="ml", name="trial"}', values: 1x20}
      - {series: 'trainledger_job_info{pod="a", namespace="ml", name="trial", study="tune"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 4m, alertname: TrainledgerJobSlow}
      - eval_time: 6m
        alertname: TrainledgerJobSlow
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ml, name: train}
            exp_annotations: {summary: "train in ml has slowed down, and stays slow"}
      - {eval_time: 6m, alertname: TrainledgerJobDiverged}
      - eval_time: 16m
        alertname: TrainledgerJobDiverged
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ml, name: train}
            exp_annotations: {summary: The loss of train in ml is not finite}

  - name: A quarantine alerts unless an operator asked for it
    interval: 1m
    input_series:
      - {series: 'trainledger_node_quarantined{pod="a", node="gpu-7", by="trainledger"}', values: _x5 1x5}
      - {series: 'trainledger_node_quarantined{pod="b", node="gpu-7", by="trainledger"}', values: _x5 1x5}
      - {series: 'trainledger_node_quarantined{pod="a", node="gpu-8", by="operator"}', values: 1x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: TrainledgerNodeQuarantined}
      - eval_time: 6m
        alertname: TrainledgerNodeQuarantined
        exp_alerts:
          - exp_labels: {severity: warning, node: gpu-7, by: trainledger}
            exp_annotations:
              summary: Node gpu-7 is in quarantine
              description: "`trainledger nodes` gives the reason."

  - name: Lag alerts if it lasts
    interval: 1m
    input_series:
      - {series: 'trainledger_reducer_lag_seconds{job="t", pod="a"}', values: 0 60 0x7 30x10}
      - {series: 'trainledger_reducer_lag_seconds{job="t", pod="b"}', values: 0x20}
      - {series: 'trainledger_oldest_pending_effect_seconds{job="t", pod="a"}', values: 0+60x20}
      - {series: 'trainledger_ready{job="t", pod="a"}', values: 0x20}
      - {series: 'trainledger_ready{job="t", pod="b"}', values: 1x5 0x15}
    alert_rule_test:
      - {eval_time: 7m, alertname: TrainledgerLagging}
      - eval_time: 16m
        alertname: TrainledgerLagging
        exp_alerts:
          - exp_labels: {severity: warning, job: t}
            exp_annotations: {summary: trainledger is 30s behind with its input}
      - {eval_time: 10m, alertname: TrainledgerEffectPending}
      - eval_time: 12m
        alertname: TrainledgerEffectPending
        exp_alerts:
          - exp_labels: {severity: warning, job: t}
            exp_annotations: {summary: trainledger has been trying to make a change for 12m 0s}
      - {eval_time: 15m, alertname: TrainledgerNotReady}
      - eval_time: 17m
        alertname: TrainledgerNotReady
        exp_alerts:
          - exp_labels: {severity: warning, job: t}
            exp_annotations:
              summary: trainledger is not up to date with where its jobs run
              description: Its /readyz says why.

  - name: A change of leader is quiet; none at all, or a vanished installation, is not
    interval: 1m
    input_series:
      - {series: 'trainledger_leader{job="handed-over", pod="a"}', values: 1x5 0x25}
      - {series: 'trainledger_leader{job="handed-over", pod="b"}', values: 0x7 1x23}
      - {series: 'trainledger_leader{job="leaderless", pod="a"}', values: 1x10 0x20}
      - {series: 'trainledger_leader{job="leaderless", pod="b"}', values: 0x30}
      - {series: 'trainledger_leader{job="vanished", pod="a"}', values: 1x10 stale}
    alert_rule_test:
      - {eval_time: 14m, alertname: TrainledgerNoLeader}
      - eval_time: 20m
        alertname: TrainledgerNoLeader
        exp_alerts:
          - exp_labels: {severity: critical, job: leaderless}
            exp_annotations: &no-leader {summary: "No trainledger is recording, or none can be scraped"}
          - exp_labels: {severity: critical, job: vanished}
            exp_annotations: *no-leader

  - name: A service that was never scraped has no leader
    interval: 1m
    input_series:
      - {series: 'up{job="t"}', values: 0x10}
    alert_rule_test:
      - eval_time: 6m
        alertname: TrainledgerNoLeader
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: *no-leader

  - name: A disk fills
    interval: 1m
    input_series:
      - {series: 'trainledger_store_capacity_bytes{job="t", pod="a"}', values: 1000x40}
      - {series: 'trainledger_store_free_bytes{job="t", pod="a"}', values: 110x15 50x25}
      - {series: 'trainledger_store_writable{job="t", pod="a"}', values: 1x30 0x10}
    alert_rule_test:
      - {eval_time: 24m, alertname: TrainledgerDiskFilling}
      - eval_time: 28m
        alertname: TrainledgerDiskFilling
        exp_alerts:
          - exp_labels: {severity: warning, job: t}
            exp_annotations: {summary: The disk of trainledger's store has 5% left}
      - {eval_time: 28m, alertname: TrainledgerStoreUnwritable}
      - eval_time: 33m
        alertname: TrainledgerStoreUnwritable
        exp_alerts:
          - exp_labels: {severity: critical, job: t}
            exp_annotations: {summary: "trainledger cannot write to its store, and acts on nothing until it can"}
