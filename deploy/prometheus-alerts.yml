# Every instance reports the same figures for queues and lanes, so these rules take the maximum.
groups:
  - name: waiting-room
    rules:
      - alert: WaitingRoomDown
        expr: absent(waiting_room_store_up)
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No instance reports metrics, so no other alert here can fire.
      - alert: WaitingRoomInstanceDown
        # Our targets are those that have had our metrics, whatever their job is called.
        expr: up == 0 and on (job, instance) last_over_time(waiting_room_store_up[1d])
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not answer."
      - alert: WaitingRoomValkeyDown
        expr: waiting_room_store_up{store="valkey"} == 0
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot reach Valkey, and answers 503."
      - alert: WaitingRoomPostgresDown
        expr: waiting_room_store_up{store="postgres"} == 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot reach Postgres. History and deliveries wait."
      - alert: WaitingRoomRestoreStuck
        expr: max(waiting_room_queues_restoring) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: A queue is not restored. Check Postgres and the maintenance role.
      - alert: WaitingRoomSlotsIdle
        expr: |
          max by (tenant, queue) (
            (waiting_room_capacity - waiting_room_sessions > 0)
            and (waiting_room_waiting > 0) and (waiting_room_admitting == 1)
          )
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "People wait in {{ $labels.queue }} though slots are free. Check the maintenance role."
      - alert: WaitingRoomHistoryBehind
        expr: max by (tenant, queue) (waiting_room_relay_lag_seconds) > 30
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "The history of {{ $labels.queue }} is over 30 s behind."
      - alert: WaitingRoomDeliveriesOverdue
        expr: max by (channel, lane) (waiting_room_delivery_overdue_seconds{lane!="bulk"}) > 60
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "Nothing sends {{ $labels.channel }} {{ $labels.lane }}. Run deliveries:monitor."
      - alert: WaitingRoomSocketsNearlyFull
        expr: waiting_room_sockets / waiting_room_socket_limit > 0.85
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has room for few more sockets. Add workers."
      - alert: WaitingRoomAccessSlow
        expr: |
          histogram_quantile(0.99, sum by (le) (
            rate(waiting_room_request_seconds_bucket{route="/access"}[2m])
          )) > 0.25
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: One check of access in a hundred takes over 250 ms.
      - alert: WaitingRoomErrors
        expr: |
          sum(rate(waiting_room_request_seconds_count{status=~"5.."}[2m]))
            / sum(rate(waiting_room_request_seconds_count[2m])) > 0.01
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Over 1% of requests fail.
