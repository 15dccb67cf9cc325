# SPDX-License-Identifier: GPL-2.0
#
# Example alerts for Prometheus.  docs/monitoring.md describes the metrics.
groups:
  - name: riofs
    rules:
      - alert: RiofsTargetDown
        expr: up{job="riofs"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} gives no metrics; see whether its process runs."

      - alert: RiofsWorkRequestStuck
        expr: riofs_mount_path_oldest_work_request_age_seconds > 2
        labels: {severity: warning}
        annotations:
          summary: "A work request to {{ $labels.server }} is late; check the adapter and the fabric."

      - alert: RiofsServerWorkRequestStuck
        expr: riofs_server_oldest_work_request_age_seconds > 2
        labels: {severity: warning}
        annotations:
          summary: "A work request of {{ $labels.instance }} is late; check the adapter and the fabric."

      - alert: RiofsRequestStuck
        expr: riofs_mount_server_oldest_request_age_seconds > 10
        labels: {severity: critical}
        annotations:
          summary: "I/O waits for {{ $labels.server }}; run riofs top on {{ $labels.instance }}."

      # A mount without I/O does not try again, and so does not know.
      - alert: RiofsServerUnreachable
        expr: >
          riofs_mount_server_down == 1
          and ignoring (server) increase(riofs_mount_failed_connects_total[2m]) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot connect to {{ $labels.server }}; run riofs doctor there."

      - alert: RiofsPathDown
        expr: >
          riofs_mount_path_connections == 0
          and ignoring (path) sum without (path) (riofs_mount_path_connections) > 0
          unless ignoring (path, local, remote, link) riofs_mount_path_info{link="shm"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Path {{ $labels.path }} to {{ $labels.server }} is down, and others carry its load."

      - alert: RiofsRequestsFail
        expr: increase(riofs_mount_expired_requests_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Programs get EIO on {{ $labels.mountpoint }}; see the logs of {{ $labels.instance }}."

      - alert: RiofsChecksumErrors
        expr: increase(riofs_mount_checksum_errors_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Damaged data has reached {{ $labels.instance }}; run riofs scrub."

      - alert: RiofsSlowReads
        expr: >
          histogram_quantile(0.99,
          rate(riofs_mount_request_duration_seconds_bucket{op="read"}[5m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One read in 100 on {{ $labels.mountpoint }} takes over 0.5 s; run riofs top."

      - alert: RiofsSlowPath
        expr: riofs_mount_fastpath == 0
        for: 10m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.mountpoint }} is on the slow path; riofs doctor says why."

      - alert: RiofsSpaceLow
        expr: riofs_server_free_bytes / riofs_server_size_bytes < 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is over 90% full; add a server, or delete files."

      - alert: RiofsStoreErrors
        expr: increase(riofs_server_refused_requests_total{status=~"io|corrupt|no_space"}[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} answers with {{ $labels.status }}; check its disk."
