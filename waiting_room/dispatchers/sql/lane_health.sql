-- One row for each lane that has pending deliveries or has had a worker lately.
WITH pending AS (
    SELECT channel, lane, 1 AS size, created_at, due_at, lease, attempts - forgiven_attempts AS tries
    FROM deliveries WHERE status = 'pending'
    UNION ALL
    SELECT 'webhook', lane, cardinality(event_seqs), created_at, created_at, NULL, 0 FROM fan_outs
), backlog AS (
    SELECT channel, lane,
        sum(size) AS depth,
        extract(epoch FROM now() - min(created_at))::float AS oldest_pending_seconds,
        extract(epoch FROM greatest(now() - min(due_at), '0'))::float AS overdue_seconds,
        count(*) FILTER (WHERE tries > (lease IS NOT NULL)::int) AS retrying,
        count(*) FILTER (WHERE lease IS NOT NULL AND due_at < now()) AS expired_leases
    FROM pending GROUP BY channel, lane
), staff AS (
    SELECT channel, lane,
        count(*) FILTER (WHERE alive_until > now()) AS workers,
        extract(epoch FROM now() - max(claimed_at))::float AS idle_seconds
    FROM dispatch_workers GROUP BY channel, lane
)
SELECT * FROM backlog FULL JOIN staff USING (channel, lane)
