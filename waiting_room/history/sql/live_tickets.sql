-- A page of a queue's tickets in one live status: the seq, then the fields of `Ticket`.
-- A device comes with its token, not the digest.
-- $1 tenant, $2 queue, $3 status, $4 after which seq, $5 how many
SELECT
    seq, id, to_ms(joined_at), place, subject, metadata::text, draw,
    (
        SELECT array_agg(ARRAY[installation_id, platform, token]::text[] ORDER BY registered_at)
        FROM devices WHERE ticket_id = tickets.id
    ),
    milestone, status, reason, to_ms(admitted_at), to_ms(session_expires_at),
    to_ms(window_ends_at), to_ms(claim_by), to_ms(idle_by), label
FROM tickets
WHERE tenant_id = $1::text AND queue_id = $2::text AND status = $3::text AND seq > $4::bigint
ORDER BY seq
LIMIT $5::int
