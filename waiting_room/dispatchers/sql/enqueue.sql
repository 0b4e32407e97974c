-- Makes the deliveries of a queue's events, and wakes their lanes once the transaction commits.
-- $1 tenant, $2 queue, $3 and $4 the last seq left out and the last one taken, $5 wake-up channel,
-- $6 what the queue's ticket ids start with, $7 and $8 how many webhook deliveries to make here: so
-- many for each event, and so many in any case. The rest become fan-outs, whose wake-up is $9.
-- $10 the types of event and, from the rule of each, $11 its lane, $12 push and $13 silent reason.
WITH batch AS NOT MATERIALIZED (
    SELECT seq, ticket_id, type, ($11::text[])[rule] AS lane,
        ($12::text[])[rule] IS NOT NULL AND (reason = ($13::text[])[rule]) IS NOT TRUE AS is_pushed
    FROM events, LATERAL (SELECT array_position($10::text[], type) AS rule) AS rules
    WHERE queue_id = $2::text AND seq > $3::bigint AND seq <= $4::bigint
        AND EXISTS (SELECT FROM queues WHERE id = $2 AND tenant_id = $1::text AND NOT rehearsal)
), endpoints AS MATERIALIZED (
    SELECT id, number, events FROM webhooks WHERE tenant_id = $1 AND disabled_at IS NULL
), kinds AS MATERIALIZED (
    SELECT type, lane, array_agg(seq ORDER BY seq) AS seqs, count(*) AS size
    FROM batch WHERE EXISTS (SELECT FROM endpoints) GROUP BY type, lane
), owed AS MATERIALIZED (
    -- In descending order the lanes are urgent, normal, bulk.
    SELECT id, lane, seqs,
        sum(size) OVER (ORDER BY lane DESC, number, type)
            <= greatest($7::int * (SELECT sum(size) FROM kinds), $8::int) AS is_made_here
    FROM kinds JOIN endpoints ON kinds.type = ANY (endpoints.events)
), deferred AS (
    INSERT INTO fan_outs (tenant_id, queue_id, event_seqs, lane, webhook_id)
    SELECT $1, $2, seqs, lane, id FROM owed WHERE NOT is_made_here
    RETURNING lane
), made AS (
    INSERT INTO deliveries (tenant_id, queue_id, event_seq, lane, channel, recipient, destination)
    SELECT $1, $2, seq, lane, 'webhook', id, id FROM owed, unnest(seqs) AS seq WHERE is_made_here
    UNION ALL
    SELECT $1, $2, seq, lane, device.platform, device.installation_id, $1
    FROM batch, LATERAL (
        -- OFFSET keeps this a look-up for each event, whatever the statistics say.
        SELECT platform, installation_id FROM devices WHERE ticket_id = batch.ticket_id OFFSET 0
    ) AS device
    WHERE is_pushed
        AND EXISTS (SELECT FROM devices WHERE ticket_id > $6::text AND ticket_id < $6 || '~')
    ON CONFLICT DO NOTHING
    RETURNING channel, lane
)
SELECT pg_notify($5::text, name) FROM (
    SELECT channel || '.' || lane FROM made UNION SELECT $9::text FROM deferred
) AS woken (name)
