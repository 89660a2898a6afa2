# Alert rules for Prometheus. docs/monitoring.md says what to do about each.
#
# A standby's gauges are zero or absent, so max() gives the leader's. label_replace() takes an
# intent's namespace back from exported_namespace, where a scrape without honorLabels puts it.
groups:
  - name: trimtab
    rules:
      - alert: TrimtabDown
        expr: absent(trimtab_intent_paused) and absent(trimtab_autoscaler_paused)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No replica of Trimtab can be scraped, so nothing may be scaling.
      - alert: TrimtabControllerStalled
        expr: time() - max by (watch_namespace, selector) (trimtab_intent_last_sweep_timestamp_seconds) > 300
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No replica is serving the intents. Read the log and the Lease.
      - alert: TrimtabAutoscalerStalled
        expr: time() - max(cluster_autoscaler_last_activity{activity="main"}) > 300 and max(trimtab_autoscaler_lease_held_by_another_program) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No replica is scanning the nodes. Read the log and the Lease.
      - alert: TrimtabLeaseHeldByAnotherProgram
        expr: max(trimtab_autoscaler_lease_held_by_another_program) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Another autoscaler holds the Lease, so Trimtab buys and removes no nodes.
      - alert: TrimtabPaused
        expr: max(trimtab_intent_paused or trimtab_autoscaler_paused) == 1
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: Trimtab has been paused for two hours, and scales nothing.

  - name: trimtab-intents
    rules:
      - alert: TrimtabObjectiveMissed
        expr: |
          max by (namespace, intent) (label_replace(
            trimtab_intent_condition{condition="Met", status="false"}
              unless ignoring (condition, reason) trimtab_intent_condition{condition="Acting", reason=~"Inactive|DryRun"},
            "namespace", "$1", "exported_namespace", "(.+)"))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Intent {{ $labels.namespace }}/{{ $labels.intent }} misses an objective. Its condition Met says why.
      - alert: TrimtabObjectiveUnknown
        expr: |
          max by (namespace, intent) (label_replace(
            trimtab_intent_condition{condition="Met", reason="NotMeasured"}
              unless ignoring (condition, status, reason) trimtab_intent_condition{condition="Acting", reason=~"Inactive|DryRun|ScaledToZero"},
            "namespace", "$1", "exported_namespace", "(.+)"))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Intent {{ $labels.namespace }}/{{ $labels.intent }} cannot measure an objective. Its condition Met says why.
      - alert: TrimtabIntentCannotAct
        expr: |
          max by (namespace, intent) (label_replace(
            trimtab_intent_condition{condition="Acting", status="false", reason!~"Inactive|DryRun|Paused|ScaledToZero"},
            "namespace", "$1", "exported_namespace", "(.+)"))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Intent {{ $labels.namespace }}/{{ $labels.intent }} cannot act. Its condition Acting says why.

  - name: trimtab-nodes
    rules:
      - alert: TrimtabScansFailing
        expr: sum(increase(trimtab_failed_scans_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Scans keep failing. The log says why.
      - alert: TrimtabClusterUnhealthy
        # The gauge is also zero until a leader has seen the nodes.
        expr: max(cluster_autoscaler_cluster_safe_to_autoscale) == 0 and count(trimtab_autoscaler_nodes)
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: Too many nodes are unready or match no machine, so none is bought or removed.
      - alert: TrimtabPodsWaitForNodes
        expr: max(cluster_autoscaler_unschedulable_pods_count) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: Pods have had no node for 20 minutes. Their Events say why.
      - alert: TrimtabOrdersFailing
        expr: sum by (reason) (increase(cluster_autoscaler_failed_scale_ups_total[1h])) > 2.5
        labels: {severity: warning}
        annotations:
          summary: Three orders for nodes have failed within an hour, with the reason {{ $labels.reason }}.
      - alert: TrimtabNodeBlocked
        expr: max by (reason) (trimtab_autoscaler_nodes{reason=~"NoController|LocalStorage|LastReplica|BudgetExhausted|BudgetsOverlap|RemovalFailed"}) > 0
        for: 6h
        labels: {severity: info}
        annotations:
          summary: A node has been kept for six hours, with the reason {{ $labels.reason }}. The ConfigMap cluster-autoscaler-status names it.
