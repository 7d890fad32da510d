# Example Prometheus rules. Name this file under rule_files, and scrape confd as the job "confd".
# docs/runbook.md says what to do about each.
groups:
  - name: confd
    rules:
      - alert: ConfdDown
        expr: up{job="confd"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "confd on {{ $labels.instance }} does not answer"
          description: "Its files may no longer follow the store. See its log."

      - alert: ConfdNotReady
        expr: confd_ready == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "confd on {{ $labels.instance }} has not applied every resource since it started"
          description: "confd status says what it waits for."

      - alert: ConfdResourceFailing
        expr: confd_resource_failing == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.resource }} on {{ $labels.instance }} is failing"
          description: "Changes do not reach the service. confd status gives the step and the error."

      - alert: ConfdResourceFlapping
        expr: increase(confd_resource_failures_total[1h]) > 10 and confd_resource_failing == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.resource }} on {{ $labels.instance }} has failed often in the last hour"
          description: "It works now. confd_resource_step_failures_total gives the step."

      - alert: ConfdServiceUnhealthy
        expr: confd_resource_unhealthy == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The health_cmd of {{ $labels.resource }} on {{ $labels.instance }} fails"
          description: "It failed before the last change too, so that was kept. Until it passes, a bad change is not taken back."

      # A pause that was given an end with -for is not forgotten.
      - alert: ConfdPauseForgotten
        expr: time() - confd_resource_paused_timestamp_seconds > 4 * 3600 unless confd_resource_paused_until_timestamp_seconds
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.resource }} on {{ $labels.instance }} has been paused for {{ $value | humanizeDuration }}"
          description: "Changes do not reach the service. confd status gives the reason, and confd resume ends the pause."

      # Keep "for" above any min_reload_interval.
      - alert: ConfdReloadOwed
        expr: confd_resource_reload_owed == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.resource }} on {{ $labels.instance }} is written but not reloaded"
          description: "The service runs with an older file than the one on disk."

      - alert: ConfdStoreUnavailable
        expr: confd_store_connected == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "confd on {{ $labels.instance }} cannot read {{ $labels.store }}"
          description: "Its files stay as they are until the store is back."

      - alert: ConfdStoreStale
        expr: confd_store_staleness_seconds > 3600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The keys of {{ $labels.store }} on {{ $labels.instance }} are {{ $value | humanizeDuration }} old"
          description: "Changes since then have not reached this host."

      # Both go by the time from the planned renewal to the end, which is about a third of the certificate's life.
      - alert: ConfdCertificateNotRenewed
        expr: >-
          time() - confd_certificate_renewal_timestamp_seconds
          > 0.1 * (confd_certificate_expiry_timestamp_seconds - confd_certificate_renewal_timestamp_seconds)
        labels: {severity: warning}
        annotations:
          summary: "The certificate in {{ $labels.dest }} on {{ $labels.instance }} has not been renewed"
          description: "confd status says how long it has left, and what stands in the way."

      - alert: ConfdCertificateExpiring
        expr: >-
          confd_certificate_expiry_timestamp_seconds - time()
          < 0.5 * (confd_certificate_expiry_timestamp_seconds - confd_certificate_renewal_timestamp_seconds)
        labels: {severity: critical}
        annotations:
          summary: "The certificate in {{ $labels.dest }} on {{ $labels.instance }} expires in {{ $value | humanizeDuration }}"
          description: "Clients will then refuse the service. confd status says why it is not renewed."

      - alert: ConfdConfigurationProblem
        expr: confd_problems > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "confd on {{ $labels.instance }} has a problem with its own setup"
          description: "It goes on for now, but may not start again. confd status names the problem."

      - alert: ConfdSlowReloads
        expr: histogram_quantile(0.9, rate(confd_change_to_reload_seconds_bucket[30m])) > 30
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Changes take over 30 s to reach the service on {{ $labels.instance }}"
          description: "Look for a slow check_cmd or reload_cmd, or a long debounce."

      # Every host of a rollout sees the same, so these give one alert for each rollout.
      - alert: ConfdRolloutHalted
        expr: count by (rollout) (confd_rollout_halted == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The rollout {{ $labels.rollout }} is halted"
          description: "The store has keys that the hosts do not take. confd rollout status says who has failed and why."

      # Keep both times above the longest bake.
      - alert: ConfdRolloutStuck
        expr: >-
          count by (rollout) (time() - confd_rollout_progress_timestamp_seconds > 1800
          and (confd_rollout_rolling == 1 or time() - confd_rollout_held_timestamp_seconds > 1800)
          unless confd_rollout_halted == 1)
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The rollout {{ $labels.rollout }} has made no progress for 30 minutes"
          description: "A change is neither released nor halted. confd rollout status shows the wave and its hosts."

      - alert: ConfdRolloutFaulty
        expr: count by (rollout) (confd_rollout_faulty == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} hosts cannot follow the rollout {{ $labels.rollout }}"
          description: "Their staged keys stay as they are. confd status on one of them says what to do."
