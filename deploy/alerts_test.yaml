# promtool test rules deploy/alerts_test.yaml
rule_files: [alerts.yaml]
tests:
  - name: regate's own alerts fire while it reports them
    interval: 1m
    input_series:
      - {series: 'regate_runtime_alerts{alert="mcp_runtime_restart_storm", severity="critical"}', values: 0 0 1x8 0}
      - {series: 'regate_runtime_alerts{alert="mcp_runtime_stuck_starting_slot", severity="critical"}', values: 0 0 1x8 0}
      - {series: 'regate_runtime_alerts{alert="mcp_runtime_stuck_running_slot", severity="critical"}', values: 0 0 1x8 0}
      - {series: 'regate_runtime_alerts{alert="mcp_runtime_missing_secret_failures", severity="warning"}', values: 0 0 1x8 0}
      - {series: 'regate_runtime_alerts{alert="mcp_runtime_connection_health_degraded", severity="warning"}', values: 0 0 1x8 0}
      - {series: 'regate_runtime_alerts{alert="mcp_catalog_quarantined", severity="info"}', values: 0 0 1x8 0}
      - {series: 'regate_runtime_alerts{alert="mcp_instructions_changed", severity="info"}', values: 0 0 1x8 0}
    alert_rule_test:
      - {eval_time: 1m, alertname: mcp_runtime_restart_storm}
      - eval_time: 8m
        alertname: mcp_runtime_restart_storm
        exp_alerts:
          - exp_labels: {alert: mcp_runtime_restart_storm, severity: critical}
            exp_annotations: {summary: "A server keeps failing, and is not restarted for now. Mend it, then restart its slot."}
      - {eval_time: 1m, alertname: mcp_runtime_stuck_starting_slot}
      - eval_time: 8m
        alertname: mcp_runtime_stuck_starting_slot
        exp_alerts:
          - exp_labels: {alert: mcp_runtime_stuck_starting_slot, severity: critical}
            exp_annotations: {summary: "A server's process has not finished starting. Restart its slot."}
      - {eval_time: 1m, alertname: mcp_runtime_stuck_running_slot}
      - eval_time: 8m
        alertname: mcp_runtime_stuck_running_slot
        exp_alerts:
          - exp_labels: {alert: mcp_runtime_stuck_running_slot, severity: critical}
            exp_annotations: {summary: "A server's process makes no progress. Restart its slot."}
      - {eval_time: 1m, alertname: mcp_runtime_missing_secret_failures}
      - eval_time: 8m
        alertname: mcp_runtime_missing_secret_failures
        exp_alerts:
          - exp_labels: {alert: mcp_runtime_missing_secret_failures, severity: warning}
            exp_annotations: {summary: "A connection lacks a secret. Store it."}
      - {eval_time: 4m, alertname: mcp_runtime_connection_health_degraded}
      - eval_time: 8m
        alertname: mcp_runtime_connection_health_degraded
        exp_alerts:
          - exp_labels: {alert: mcp_runtime_connection_health_degraded, severity: warning}
            exp_annotations: {summary: "A connection fails. Run its health check."}
      - {eval_time: 1m, alertname: mcp_catalog_quarantined}
      - eval_time: 8m
        alertname: mcp_catalog_quarantined
        exp_alerts:
          - exp_labels: {alert: mcp_catalog_quarantined, severity: info}
            exp_annotations: {summary: "Tools are quarantined. Review them, or disable them."}
      - {eval_time: 1m, alertname: mcp_instructions_changed}
      - eval_time: 8m
        alertname: mcp_instructions_changed
        exp_alerts:
          - exp_labels: {alert: mcp_instructions_changed, severity: info}
            exp_annotations: {summary: "A server has changed its instructions. Review them."}
      - {eval_time: 11m, alertname: mcp_runtime_restart_storm}
  - name: one failed write between scrapes fires, and so does a lost database
    interval: 1m
    input_series:
      - {series: 'regate_audit_write_failures_total{instance="a"}', values: 0 0 1x20}
      - {series: 'regate_runtime_alerts{alert="mcp_runtime_audit_write_failures", severity="critical", instance="b"}', values: 0x14 1x5}
    alert_rule_test:
      - {eval_time: 1m, alertname: mcp_runtime_audit_write_failures}
      - eval_time: 3m
        alertname: mcp_runtime_audit_write_failures
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations: {summary: "The audit log could not be written, so calls were refused. Check the database and its disk."}
      - {eval_time: 12m, alertname: mcp_runtime_audit_write_failures}
      - eval_time: 16m
        alertname: mcp_runtime_audit_write_failures
        exp_alerts:
          - exp_labels: {instance: b, severity: critical}
            exp_annotations: {summary: "The audit log could not be written, so calls were refused. Check the database and its disk."}
  - name: rates need both a count and a share
    interval: 1m
    input_series:
      - {series: 'regate_call_duration_seconds_count{job="failing", outcome="success"}', values: 0+5x60}
      - {series: 'regate_call_duration_seconds_count{job="failing", outcome="timeout"}', values: 0+1x60}
      - {series: 'regate_call_duration_seconds_count{job="failing", outcome="failure"}', values: 0+1x60}
      - {series: 'regate_call_duration_seconds_count{job="busy", outcome="success"}', values: 0+100x60}
      - {series: 'regate_call_duration_seconds_count{job="busy", outcome="timeout"}', values: 0+1x60}
      - {series: 'regate_call_duration_seconds_count{job="busy", outcome="failure"}', values: 0+1x60}
      - {series: 'regate_call_duration_seconds_count{job="quiet", outcome="success"}', values: 0x60}
      - {series: 'regate_call_duration_seconds_count{job="quiet", outcome="timeout"}', values: 0x30 2x30}
      - {series: 'regate_call_duration_seconds_count{job="quiet", outcome="failure"}', values: 0x30 4x30}
    alert_rule_test:
      - eval_time: 1h
        alertname: mcp_runtime_high_timeout_rate
        exp_alerts:
          - exp_labels: {job: failing, outcome: timeout, severity: warning}
            exp_annotations: {summary: "A tenth or more of the last hour's calls timed out. Check the servers."}
      - eval_time: 1h
        alertname: mcp_runtime_high_error_rate
        exp_alerts:
          - exp_labels: {job: failing, outcome: failure, severity: warning}
            exp_annotations: {summary: "A tenth or more of the last hour's calls failed. The audit log has each one's error."}
  - name: refusals add up across replicas
    interval: 1m
    input_series:
      - {series: 'regate_refusals_total{job="regate", instance="a", reason="runtime_capacity"}', values: 0x9 2x50}
      - {series: 'regate_refusals_total{job="regate", instance="b", reason="runtime_capacity"}', values: 0x29 1x30}
      - {series: 'regate_refusals_total{job="regate", instance="a", reason="other"}', values: 0+9x60}
      - {series: 'regate_refusals_total{job="regate", instance="a", reason="policy_error"}', values: 0x29 1x30}
    alert_rule_test:
      - {eval_time: 20m, alertname: mcp_runtime_capacity_deferrals_repeated}
      - eval_time: 40m
        alertname: mcp_runtime_capacity_deferrals_repeated
        exp_alerts:
          - exp_labels: {job: regate, severity: warning}
            exp_annotations: {summary: "Calls found every runtime slot busy. Raise the limits on slots, if the host has room."}
      - {eval_time: 20m, alertname: regate_policy_failing}
      - eval_time: 31m
        alertname: regate_policy_failing
        exp_alerts:
          - exp_labels: {job: regate, severity: critical}
            exp_annotations: {summary: "Calls are denied because the policy fails or is missing. Check the bundle."}
  - name: a replica that is down or blind fires after two minutes
    interval: 1m
    input_series:
      - {series: 'up{job="regate"}', values: 1 0x5}
      - {series: 'up{job="another"}', values: 0x6}
      - {series: 'regate_runtime_health_readable', values: 1 0x5}
    alert_rule_test:
      - {eval_time: 2m, alertname: regate_down}
      - eval_time: 3m
        alertname: regate_down
        exp_alerts:
          - exp_labels: {job: regate, severity: critical}
            exp_annotations: {summary: "A replica does not answer its scrape. Check the service, and the operator's token."}
      - {eval_time: 2m, alertname: regate_runtime_health_unreadable}
      - eval_time: 3m
        alertname: regate_runtime_health_unreadable
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "A replica cannot read its companies, so it may miss other alerts. Check the database."}
