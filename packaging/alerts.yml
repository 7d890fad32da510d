# Prometheus alert rules for confd. List this file under rule_files, and scrape confd with the job name "confd".
# docs/runbook.md has a section for each alert, under the alert's name.
groups:
  - name: confd
    rules:
      - alert: ConfdDown
        expr: up{job="confd"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "confd on {{ $labels.instance }} does not answer"
          description: "Config files on this host may no longer follow the store. Run confd status and journalctl -u confd."

      - alert: ConfdNotReady
        expr: confd_ready == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "confd on {{ $labels.instance }} has not applied every resource since it started"
          description: "Some config files may be missing or out of date. Run confd status to see which, and why."

      - alert: ConfdResourceFailing
        expr: confd_resource_failing == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.resource }} on {{ $labels.instance }} is failing"
          description: "Changes do not reach the service. Run confd status to see the failed step and the error."

      - alert: ConfdResourceFlapping
        expr: increase(confd_resource_failures_total[1h]) > 10 and confd_resource_failing == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.resource }} on {{ $labels.instance }} has failed often in the last hour"
          description: "The resource works now. Run confd history to see the failures. confd_resource_step_failures_total counts them by step."

      - alert: ConfdServiceUnhealthy
        expr: confd_resource_unhealthy == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The health_cmd of {{ $labels.resource }} on {{ $labels.instance }} fails"
          description: "It also failed before the last change, so confd kept that change. Check the service. Until health_cmd passes, it cannot catch a bad change."

      # A pause with an end time (confd pause -for) does not fire this alert.
      - alert: ConfdPauseForgotten
        expr: time() - confd_resource_paused_timestamp_seconds > 4 * 3600 unless confd_resource_paused_until_timestamp_seconds
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.resource }} on {{ $labels.instance }} has been paused for {{ $value | humanizeDuration }}"
          description: "Changes do not reach the service. Run confd status to see the reason, confd diff to see what will change, and confd resume to end the pause."

      # Keep "for" longer than your longest min_reload_interval.
      - alert: ConfdReloadOwed
        expr: confd_resource_reload_owed == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.resource }} on {{ $labels.instance }} has a pending reload"
          description: "The new file is on disk, but the service still runs with the old one. Run confd status to see why."

      - alert: ConfdStoreUnavailable
        expr: confd_store_connected == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "confd on {{ $labels.instance }} cannot read {{ $labels.store }}"
          description: "Config files stay as they are until the store is back. Run confd status to see the error. Restarting confd does not help during an outage."

      - alert: ConfdStoreStale
        expr: confd_store_staleness_seconds > 3600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The keys of {{ $labels.store }} on {{ $labels.instance }} are {{ $value | humanizeDuration }} old"
          description: "Newer changes have not reached this host. Run confd status to see the store's error."

      # The time from a certificate's planned renewal to its expiry is about a third of its lifetime.
      # The next two alerts fire when 10% and 50% of that time have passed.
      - alert: ConfdCertificateNotRenewed
        expr: >-
          time() - confd_certificate_renewal_timestamp_seconds
          > 0.1 * (confd_certificate_expiry_timestamp_seconds - confd_certificate_renewal_timestamp_seconds)
        labels: {severity: warning}
        annotations:
          summary: "The certificate in {{ $labels.dest }} on {{ $labels.instance }} has not been renewed"
          description: "The service still has the old certificate. Run confd status to see when it expires, and what blocks the renewal."

      - alert: ConfdCertificateExpiring
        expr: >-
          confd_certificate_expiry_timestamp_seconds - time()
          < 0.5 * (confd_certificate_expiry_timestamp_seconds - confd_certificate_renewal_timestamp_seconds)
        labels: {severity: critical}
        annotations:
          summary: "The certificate in {{ $labels.dest }} on {{ $labels.instance }} expires in {{ $value | humanizeDuration }}"
          description: "Clients will refuse to connect once it has expired. Run confd status to see why it is not renewed."

      - alert: ConfdConfigurationProblem
        expr: confd_problems > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "confd on {{ $labels.instance }} has a problem with its own setup"
          description: "confd still runs, but it may fail to start again. Run confd status, and fix the problem before you restart confd."

      - alert: ConfdSlowReloads
        expr: histogram_quantile(0.9, rate(confd_change_to_reload_seconds_bucket[30m])) > 30
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Changes take over 30 s to reach the service on {{ $labels.instance }}"
          description: "Look for a slow check_cmd or reload_cmd, or a long debounce."

      # The hosts of a rollout share its state, so these rules fire once for each rollout, not for each host.
      - alert: ConfdRolloutHalted
        expr: count by (rollout) (confd_rollout_halted == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The rollout {{ $labels.rollout }} is halted"
          description: "The hosts run the last released keys, not the store's current keys. Run confd rollout status to see which host failed, and why."

      # Keep both limits of 1800 s longer than your longest bake.
      - alert: ConfdRolloutStuck
        expr: >-
          count by (rollout) (time() - confd_rollout_progress_timestamp_seconds > 1800
          and (confd_rollout_rolling == 1 or time() - confd_rollout_held_timestamp_seconds > 1800)
          unless confd_rollout_halted == 1)
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The rollout {{ $labels.rollout }} has made no progress for 30 minutes"
          description: "A change is neither released nor halted. Run confd rollout status to see the wave and its hosts."

      - alert: ConfdRolloutFaulty
        expr: count by (rollout) (confd_rollout_faulty == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} hosts cannot follow the rollout {{ $labels.rollout }}"
          description: "These hosts get no changes to the rollout's keys. confd_rollout_faulty shows which hosts. Run confd status on one of them."
