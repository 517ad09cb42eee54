# Over all machines, pods, cgroups and users, for each op of each command. In Kubernetes each
# namespace and container stands apart.
groups:
  - name: opstat
    rules:
      - record: op:opstat_op_calls:rate5m
        expr: sum by (namespace, container, command, op, type) (rate(opstat_op_duration_seconds_count[5m]))
      - record: op:opstat_op_cpu_seconds:rate5m
        expr: sum by (namespace, container, command, op, type) (rate(opstat_op_cpu_seconds_total[5m]))
      - record: op_event:opstat_op_events:rate5m
        expr: sum by (namespace, container, command, op, type, event) (rate(opstat_op_events_total[5m]))
      - record: op_event:opstat_op_events_per_call:ratio_rate5m
        expr: op_event:opstat_op_events:rate5m / ignoring (event) group_left op:opstat_op_calls:rate5m
      - record: op:opstat_op_instructions_per_cycle:ratio_rate5m
        expr: >
          op_event:opstat_op_events:rate5m{event="instructions"}
          / ignoring (event) op_event:opstat_op_events:rate5m{event="cycles"}
      - record: op:opstat_op_duration_seconds:p99_5m
        expr: histogram_quantile(0.99, sum by (namespace, container, command, op, type, le) (rate(opstat_op_duration_seconds_bucket[5m])))
      - record: command:opstat_inference_duration_seconds:p99_5m
        expr: histogram_quantile(0.99, sum by (namespace, container, command, le) (rate(opstat_inference_duration_seconds_bucket[5m])))
      - record: command:opstat_lost_calls:rate5m
        expr: sum by (namespace, container, command) (rate(opstat_lost_calls_total[5m]))
