-- Makes the deliveries of a queue's events, and wakes their lanes once the transaction commits.
-- $1 tenant, $2 queue, $3 and $4 the last seq left out and the last one taken, $5 wake-up channel,
-- $6 what the queue's ticket ids start with.
WITH batch AS NOT MATERIALIZED (
    SELECT seq, ticket_id, type, reason,
        CASE
            WHEN type = 'ticket.admitted' THEN 'urgent'
            -- These come by the hundred thousand, when a sale opens or closes.
            WHEN type IN ('ticket.joined', 'ticket.cancelled', 'ticket.expired') THEN 'bulk'
            ELSE 'normal'
        END AS lane
    FROM events
    WHERE queue_id = $2::text AND seq > $3::bigint AND seq <= $4::bigint
        AND EXISTS (SELECT FROM queues WHERE id = $2 AND tenant_id = $1::text AND NOT rehearsal)
), endpoints AS MATERIALIZED (
    SELECT id, events FROM webhooks WHERE tenant_id = $1 AND disabled_at IS NULL
), made AS (
    INSERT INTO deliveries (tenant_id, queue_id, event_seq, lane, channel, recipient, destination)
    SELECT $1, $2, seq, lane, 'webhook', endpoints.id, endpoints.id
    FROM batch JOIN endpoints ON batch.type = ANY (endpoints.events)
    WHERE EXISTS (SELECT FROM endpoints)
    UNION ALL
    SELECT $1, $2, seq, lane, device.platform, device.installation_id, $1
    FROM batch, LATERAL (
        -- OFFSET keeps this a look-up for each event, whatever the statistics say.
        SELECT platform, installation_id FROM devices WHERE ticket_id = batch.ticket_id OFFSET 0
    ) AS device
    WHERE EXISTS (SELECT FROM devices WHERE ticket_id > $6::text AND ticket_id < $6 || '~') AND (
        type IN ('ticket.admitted', 'ticket.session_expired', 'ticket.expired', 'position.reached')
        OR (type = 'ticket.cancelled' AND reason IS DISTINCT FROM 'left')
    )
    ON CONFLICT DO NOTHING
    RETURNING channel, lane
)
SELECT pg_notify($5::text, channel || '.' || lane) FROM made GROUP BY channel, lane
