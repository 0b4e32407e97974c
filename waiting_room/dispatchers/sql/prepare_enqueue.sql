-- Gives the number of each queue of which anyone could be told: its tenant, in $1, has an endpoint,
-- or a ticket whose id starts as in $2 has a device. It then rules out table scans for the rest of
-- the transaction: these tables grow a thousandfold in seconds, and a scan planned before that
-- would be kept. OFFSET keeps a look-up for each queue.
SELECT number, has_devices, set_config('enable_seqscan', 'off', true)
FROM unnest($1::text[], $2::text[]) WITH ORDINALITY AS queue (tenant, prefix, number), LATERAL (
    SELECT EXISTS (SELECT FROM devices WHERE ticket_id > prefix AND ticket_id < prefix || '~')
    OFFSET 0
) AS found (has_devices)
WHERE has_devices
    OR EXISTS (SELECT FROM webhooks WHERE tenant_id = tenant AND disabled_at IS NULL OFFSET 0)
