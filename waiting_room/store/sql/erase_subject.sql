-- $1 tenant, $2 queue, $3 subject, $4 the seq of the erasure: a later join is a new consent.
-- The ticket's id, place and final status stay, so that no rollback can revive it.
WITH erased AS (
    UPDATE tickets SET subject = NULL, metadata = NULL, replay = NULL, erased_at = now()
    WHERE tenant_id = $1::text AND queue_id = $2::text AND subject = $3::text AND seq < $4::bigint
    RETURNING id
)
DELETE FROM devices WHERE ticket_id IN (SELECT id FROM erased)
