# The label "report" is absent for a node's own check, and else is history, optics or fleet.
groups:
  - name: fabvet
    rules:
      - alert: FabvetCritical
        expr: >
          max without (report) (
            fabvet_finding{severity="critical"} and on (instance, report) fabvet_simulated == 0)
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.id }}: {{ or $labels.cable $labels.node }}"
          runbook: "fabvet explain {{ $labels.id }}"
      - alert: FabvetWarning
        expr: >
          max without (report) (
            fabvet_finding{severity="warning"} and on (instance, report) fabvet_simulated == 0)
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.id }}: {{ or $labels.cable $labels.node }}"
          runbook: "fabvet explain {{ $labels.id }}"
      # Two runs of the fleet's timer in a row, so that a reboot does not alert.
      - alert: FabvetNodeUnreachable
        expr: max without (report, severity, id, cable) (fabvet_finding{id="node-unreachable"})
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} does not answer"
          runbook: fabvet explain node-unreachable
      # One alert for each cause, however many nodes it hides.
      - alert: FabvetUnknown
        expr: >
          max without (report, severity, node, cable) (
            fabvet_finding{severity="unknown", id!="node-unreachable"})
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: fabvet cannot read all that it was asked to
          runbook: "fabvet explain {{ $labels.id }}"
      - alert: FabvetDrainWithheld
        expr: sum without (instance, report) (fabvet_drains_withheld) > 0
        labels: {severity: critical}
        annotations:
          summary: "Sick nodes still take jobs ({{ $labels.reason }})"
          runbook: fabvet explain drain-withheld
      - alert: FabvetBlockDegraded
        expr: fabvet_block_health{health=~"degraded|failed"} == 1 unless ignoring (health) fabvet_block_silenced
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.block }} is {{ $labels.health }}"
      # Each limit is at least three runs of its timer.
      - alert: FabvetStale
        expr: >
          time() - fabvet_reading_timestamp_seconds{report!~"optics|fleet"} > 30 * 60
          or time() - fabvet_reading_timestamp_seconds{report="fleet"} > 60 * 60
          or time() - fabvet_reading_timestamp_seconds{report="optics"} > 3 * 60 * 60
        labels: {severity: warning}
        annotations:
          summary: fabvet has read nothing for several runs, so its metrics are out of date
      # A host with InfiniBand and no metrics of fabvet's, a report that no host writes, and one
      # that its host has stopped serving. Take out the line of a timer that you do not run.
      - alert: FabvetMissing
        expr: >
          (max without (device, board_id, firmware_version, hca_type) (node_infiniband_info)
            unless on (instance) fabvet_status)
          or absent(fabvet_status{report=""})
          or absent(fabvet_status{report="history"})
          or absent(fabvet_status{report="optics"})
          or absent(fabvet_status{report="fleet"})
          or (max_over_time(fabvet_status{report!=""}[1d]) unless fabvet_status)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: fabvet's metrics are not being written
