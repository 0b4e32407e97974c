-- Turns one fan-out into its deliveries, wakes their lane, and gives its tenant.
-- $1 the tenant served last, $2 the worker's lanes, $3 wake-up channel.
WITH taken AS (
    DELETE FROM fan_outs WHERE id = (
        SELECT id FROM fan_outs WHERE tenant_id > $1::text AND lane = ANY ($2::text[])
        -- In descending order the lanes are urgent, normal, bulk.
        ORDER BY tenant_id, lane DESC, id LIMIT 1
        FOR UPDATE SKIP LOCKED
    )
    RETURNING *
), made AS (
    INSERT INTO deliveries
        (tenant_id, queue_id, event_seq, lane, channel, recipient, destination, created_at)
    SELECT tenant_id, queue_id, event.seq, lane, 'webhook', webhook_id, webhook_id, created_at
    FROM taken, LATERAL (
        -- Some may have been erased since.
        SELECT seq FROM events WHERE queue_id = taken.queue_id AND seq = ANY (event_seqs) OFFSET 0
    ) AS event
    ON CONFLICT DO NOTHING
)
SELECT tenant_id, pg_notify($3::text, 'webhook.' || lane) FROM taken
