-- Leases due rows of one lane, some from each destination, the least busy first.
-- $1 channel, $2 lane, $3 what the worker already holds by destination, $4 the most it may hold
-- of one destination, $5 the most to take, $6 the lease, $7 its length in seconds.
WITH RECURSIVE heads AS (
    -- Hops through the index from one destination to the next, however long each backlog is.
    SELECT ''::text COLLATE "C" AS destination, NULL::timestamptz AS due_at
    UNION ALL
    SELECT next.* FROM heads, LATERAL (
        SELECT destination, due_at FROM deliveries
        WHERE status = 'pending' AND channel = $1 AND lane = $2 AND destination > heads.destination
        ORDER BY destination, due_at LIMIT 1
    ) AS next
), ready AS (
    SELECT destination, coalesce(($3::jsonb ->> destination)::int, 0) AS held
    FROM heads WHERE due_at <= now() ORDER BY held, due_at
), chosen AS (
    SELECT due.id FROM ready, LATERAL (
        SELECT id FROM deliveries
        WHERE status = 'pending' AND channel = $1 AND lane = $2
            AND destination = ready.destination AND due_at <= now()
        ORDER BY due_at LIMIT greatest($4::int - ready.held, 0)
        FOR UPDATE SKIP LOCKED
    ) AS due
    LIMIT $5::int
)
UPDATE deliveries
SET lease = $6, due_at = now() + make_interval(secs => $7), attempts = attempts + 1
WHERE id = ANY (ARRAY(SELECT id FROM chosen))
RETURNING id, tenant_id, queue_id, event_seq, recipient, destination,
    attempts - forgiven_attempts AS attempt, lease
