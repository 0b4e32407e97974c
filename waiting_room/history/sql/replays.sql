-- A page of a queue's tickets in one status, each with the idempotency key of its join, if any.
-- $1 tenant, $2 queue, $3 status, $4 after which seq, $5 how many
SELECT seq, replay, id
FROM tickets
WHERE tenant_id = $1::text AND queue_id = $2::text AND status = $3::text AND seq > $4::bigint
ORDER BY seq
LIMIT $5::int
