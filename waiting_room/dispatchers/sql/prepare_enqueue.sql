-- Gives a row only if anyone could be told: $1 has an endpoint, or a ticket whose id starts with $2
-- has a device. It then rules out table scans for the rest of the transaction: these tables grow a
-- thousandfold in seconds, and a scan planned before that would be kept.
SELECT set_config('enable_seqscan', 'off', true)
WHERE EXISTS (SELECT FROM webhooks WHERE tenant_id = $1::text AND disabled_at IS NULL)
    OR EXISTS (SELECT FROM devices WHERE ticket_id > $2::text AND ticket_id < $2 || '~')
