-- Leases due rows of one lane. Tenants take turns, and so do a tenant's destinations: the least
-- busy goes first, and chance decides between equals, so an old backlog wins nothing.
-- $1 channel, $2 lane, $3 what the worker already holds, $4 the max it may hold of one destination,
-- $5 of one tenant, $6 the max to take, $7 resting destinations to leave alone, $8 those to probe,
-- $9 the lease, $10 its length in seconds.
WITH RECURSIVE heads AS (
    -- Hops through the index from one destination to the next, however long each backlog is.
    SELECT ''::text COLLATE "C" AS destination, ''::text COLLATE "C" AS tenant_id,
        NULL::timestamptz AS due_at
    UNION ALL
    SELECT next.* FROM heads, LATERAL (
        SELECT destination, tenant_id, due_at FROM deliveries
        WHERE status = 'pending' AND channel = $1 AND lane = $2 AND destination > heads.destination
        ORDER BY destination, due_at LIMIT 1
    ) AS next
), ready AS (
    SELECT destination, tenant_id, destination = ANY ($8::text[]) AS is_probe,
        coalesce(($3::jsonb -> 'destinations' ->> destination)::int, 0) AS held,
        -- Half of a tenant's room is divided among its destinations, so one more always finds some.
        least($4::int, greatest($5::int / 2 / count(*) OVER (PARTITION BY tenant_id), 1)) AS room
    FROM heads WHERE due_at <= now() AND destination <> ALL ($7::text[])
), offers AS (
    SELECT destination, is_probe,
        coalesce(($3 -> 'tenants' ->> tenant_id)::int, 0)
            + row_number() OVER (PARTITION BY tenant_id ORDER BY held + place, random()) AS turn
    FROM ready, LATERAL (
        SELECT row_number() OVER () AS place FROM (
            SELECT FROM deliveries
            WHERE status = 'pending' AND channel = $1 AND lane = $2
                AND destination = ready.destination AND due_at <= now()
            ORDER BY due_at
            LIMIT greatest(least(room - held, CASE WHEN is_probe THEN 1 END), 0)
        ) AS due
    ) AS places
), shares AS MATERIALIZED (
    SELECT destination, is_probe, count(*) AS size
    FROM (SELECT * FROM offers WHERE turn <= $5::int ORDER BY turn, random() LIMIT $6::int) AS taken
    GROUP BY destination, is_probe
), chosen AS (
    SELECT oldest.id FROM shares, LATERAL (
        SELECT id FROM deliveries
        WHERE status = 'pending' AND channel = $1 AND lane = $2
            AND destination = shares.destination AND due_at <= now()
        ORDER BY due_at LIMIT size
        FOR UPDATE SKIP LOCKED
    ) AS oldest WHERE NOT is_probe
    UNION ALL
    -- A probe takes the newest, since it may be only the old ones that the destination rejects.
    SELECT newest.id FROM shares, LATERAL (
        SELECT id FROM deliveries
        WHERE status = 'pending' AND channel = $1 AND lane = $2
            AND destination = shares.destination AND due_at <= now()
        ORDER BY due_at DESC LIMIT 1
        FOR UPDATE SKIP LOCKED
    ) AS newest WHERE is_probe
)
UPDATE deliveries
SET lease = $9, due_at = now() + make_interval(secs => $10), attempts = attempts + 1
WHERE id = ANY (ARRAY(SELECT id FROM chosen))
RETURNING id, tenant_id, queue_id, event_seq, recipient, destination,
    attempts - forgiven_attempts AS attempt, lease
