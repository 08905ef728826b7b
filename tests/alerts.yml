rule_files: [../contrib/prometheus/fabvet.rules.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'fabvet_simulated{instance="a"}', values: 0x90}
      - {series: 'fabvet_simulated{instance="demo"}', values: 1x90}
      - {series: 'fabvet_finding{instance="a",id="ib-crc-errors",severity="critical",node="n1",cable="n1 to leaf"}', values: 1x90}
      - {series: 'fabvet_finding{instance="a",id="ib-link-flap",severity="warning",node="n1"}', values: 1x90}
      - {series: 'fabvet_finding{instance="demo",id="gpu-lost",severity="critical",node="sim0001"}', values: 1x90}
      - {series: 'fabvet_finding{instance="a",id="host-limit",severity="unknown",node="n2"}', values: 1x90}
      - {series: 'fabvet_finding{instance="a",id="host-limit",severity="unknown",node="n3"}', values: 1x90}
      - {series: 'fabvet_status{instance="a"}', values: 0x90}
      - {series: 'fabvet_status{instance="a",report="fleet"}', values: 0x90}
      - {series: 'fabvet_status{instance="a",report="optics"}', values: 0x90}
      - {series: 'fabvet_status{instance="a",report="history"}', values: 0x90}
      - {series: 'fabvet_status{instance="lost",report="history"}', values: 0x10}
      - {series: 'fabvet_reading_timestamp_seconds{instance="a"}', values: 0x90}
      - {series: 'fabvet_block_health{block="b1",health="degraded"}', values: 1x90}
      - {series: 'fabvet_block_health{block="b2",health="degraded"}', values: 0x90}
    alert_rule_test:
      - eval_time: 1m
        alertname: FabvetCritical
        exp_alerts:
          - exp_labels: {instance: a, id: ib-crc-errors, severity: critical, node: n1, cable: n1 to leaf}
            exp_annotations: {summary: "ib-crc-errors: n1 to leaf", runbook: fabvet explain ib-crc-errors}
      - {eval_time: 20m, alertname: FabvetUnknown, exp_alerts: []}
      - eval_time: 40m
        alertname: FabvetUnknown
        exp_alerts:
          - exp_labels: {instance: a, id: host-limit, severity: warning}
            exp_annotations: {summary: fabvet cannot read all that it was asked to, runbook: fabvet explain host-limit}
      - {eval_time: 20m, alertname: FabvetStale, exp_alerts: []}
      - eval_time: 40m
        alertname: FabvetStale
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "fabvet has read nothing for several runs, so its metrics are out of date"}
      - eval_time: 70m
        alertname: FabvetBlockDegraded
        exp_alerts:
          - exp_labels: {block: b1, health: degraded, severity: warning}
            exp_annotations: {summary: b1 is degraded}
      - eval_time: 70m
        alertname: FabvetMissing
        exp_alerts:
          - exp_labels: {instance: lost, report: history, severity: warning}
            exp_annotations: {summary: fabvet's metrics are not being written}
