-- Makes the deliveries of queues' events, and wakes their lanes once the transaction commits.
-- For each queue: $1 its tenant, $2 its id, $3 and $4 the last seq left out and the last one taken,
-- $5 whether it has devices. $6 wake-up channel, $7 and $8 how many of a queue's webhook deliveries
-- to make here: so many for each event, and so many in any case. The rest become fan-outs, whose
-- wake-up is $9. $10 the types of event and, from the rule of each, $11 its lane, $12 push and $13
-- silent reason. $14 what is not sent, each as "<channel> <type>".
-- OFFSET keeps a look-up for each queue or event, whatever the statistics say.
WITH spans AS MATERIALIZED (
    SELECT span.*
    FROM unnest($1::text[], $2::text[], $3::bigint[], $4::bigint[], $5::boolean[])
        AS span (tenant, queue, after_seq, through_seq, has_devices)
    WHERE EXISTS (SELECT FROM queues WHERE id = queue AND tenant_id = tenant AND NOT rehearsal OFFSET 0)
), owed AS MATERIALIZED (
    SELECT tenant, queue, calls.* FROM spans, LATERAL (
        -- In descending order the lanes are urgent, normal, bulk.
        SELECT id, lane, seqs,
            sum(size) OVER (ORDER BY lane DESC, number, type)
                <= greatest($7::int * events_in_all, $8::int) AS is_made_here
        FROM (
            SELECT type, ($11::text[])[array_position($10::text[], type)] AS lane,
                array_agg(seq ORDER BY seq) AS seqs, count(*) AS size,
                sum(count(*)) OVER () AS events_in_all
            FROM events
            WHERE queue_id = queue AND seq > after_seq AND seq <= through_seq
                AND EXISTS (SELECT FROM webhooks WHERE tenant_id = tenant AND disabled_at IS NULL)
            GROUP BY type
        ) AS kinds, LATERAL (
            SELECT id, number FROM webhooks
            WHERE tenant_id = tenant AND disabled_at IS NULL AND kinds.type = ANY (events) OFFSET 0
        ) AS endpoints
    ) AS calls
), deferred AS (
    INSERT INTO fan_outs (tenant_id, queue_id, event_seqs, lane, webhook_id)
    SELECT tenant, queue, seqs, lane, id FROM owed WHERE NOT is_made_here
    RETURNING lane
), made AS (
    INSERT INTO deliveries (tenant_id, queue_id, event_seq, lane, channel, recipient, destination)
    SELECT tenant, queue, seq, lane, 'webhook', id, id
    FROM owed, unnest(seqs) AS seq WHERE is_made_here
    UNION ALL
    SELECT tenant, queue, seq, lane, device.platform, device.installation_id, tenant
    FROM spans, LATERAL (
        SELECT seq, ticket_id, type, ($11::text[])[rule] AS lane
        FROM events, LATERAL (SELECT array_position($10::text[], type) AS rule) AS rules
        WHERE queue_id = queue AND seq > after_seq AND seq <= through_seq
            AND ($12::text[])[rule] IS NOT NULL AND (reason = ($13::text[])[rule]) IS NOT TRUE
        OFFSET 0
    ) AS pushed, LATERAL (
        SELECT platform, installation_id FROM devices WHERE ticket_id = pushed.ticket_id OFFSET 0
    ) AS device
    WHERE has_devices AND device.platform || ' ' || pushed.type <> ALL ($14::text[])
    ON CONFLICT DO NOTHING
    RETURNING channel, lane
)
SELECT pg_notify($6::text, name) FROM (
    SELECT channel || '.' || lane FROM made UNION SELECT $9::text FROM deferred
) AS woken (name)
