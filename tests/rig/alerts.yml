# SPDX-License-Identifier: GPL-2.0
#
# For "promtool test rules": which alerts fire in a sound cluster and in a sick one.
rule_files: [../../monitoring/alerts.yml]
tests:
  - name: sound
    input_series:
      - {series: 'up{job="riofs"}', values: 1x20}
      - {series: 'riofs_mount_fastpath', values: 1x20}
      - {series: 'riofs_mount_path_oldest_work_request_age_seconds', values: 0.004x20}
      - {series: 'riofs_server_oldest_work_request_age_seconds', values: 0x20}
      - {series: 'riofs_mount_server_oldest_request_age_seconds', values: 1x20}
      # It was down when the mount last had I/O.
      - {series: 'riofs_mount_server_down{server="a"}', values: 1x20}
      - {series: 'riofs_mount_failed_connects_total', values: 7x20}
      # One is unused, and the other is reached through shared memory.
      - {series: 'riofs_mount_path_connections{server="a",path="0"}', values: 0x20}
      - {series: 'riofs_mount_path_connections{server="b",path="0"}', values: 1x20}
      - {series: 'riofs_mount_path_connections{server="b",path="1"}', values: 0x20}
      - {series: 'riofs_mount_path_info{server="b",path="0",remote="b",link="shm"}', values: 1x20}
      - {series: 'riofs_mount_expired_requests_total', values: 3x20}
      - {series: 'riofs_mount_checksum_errors_total', values: 0x20}
      - {series: 'riofs_mount_request_duration_seconds_bucket{op="read",le="0.001"}', values: 0+9x20}
      - {series: 'riofs_mount_request_duration_seconds_bucket{op="read",le="+Inf"}', values: 0+9x20}
      - {series: 'riofs_server_free_bytes', values: 50x20}
      - {series: 'riofs_server_size_bytes', values: 100x20}
      - {series: 'riofs_server_refused_requests_total{status="busy"}', values: 0+1x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}

  - name: sick
    input_series:
      - {series: 'up{job="riofs"}', values: 0x20}
      - {series: 'riofs_mount_fastpath', values: 0x20}
      - {series: 'riofs_mount_path_oldest_work_request_age_seconds', values: 12x20}
      - {series: 'riofs_server_oldest_work_request_age_seconds', values: 12x20}
      - {series: 'riofs_mount_server_oldest_request_age_seconds', values: 12x20}
      - {series: 'riofs_mount_server_down{server="a"}', values: 1x20}
      - {series: 'riofs_mount_failed_connects_total', values: 0+30x20}
      - {series: 'riofs_mount_path_connections{server="b",path="0"}', values: 1x20}
      - {series: 'riofs_mount_path_connections{server="b",path="1"}', values: 0x20}
      - {series: 'riofs_mount_path_info{server="b",path="0",remote="b",link="rdma"}', values: 1x20}
      - {series: 'riofs_mount_expired_requests_total', values: 0+1x20}
      - {series: 'riofs_mount_checksum_errors_total', values: 0+1x20}
      - {series: 'riofs_mount_request_duration_seconds_bucket{op="read",le="1"}', values: 0x20}
      - {series: 'riofs_mount_request_duration_seconds_bucket{op="read",le="+Inf"}', values: 0+9x20}
      - {series: 'riofs_server_free_bytes', values: 5x20}
      - {series: 'riofs_server_size_bytes', values: 100x20}
      - {series: 'riofs_server_refused_requests_total{status="io"}', values: 0+1x20}
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 20m
        exp_samples: [{labels: '{}', value: 12}]
