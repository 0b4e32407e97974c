-- Writes each ticket of a batch as it stood after its last record.
-- $1 queue, $2 tenant, $3 what ticket ids start with; the arrays from $7 on follow `Ticket`.
-- A final status is never changed, and nothing brings back an erased subject.
INSERT INTO tickets (
    id, queue_id, tenant_id, seq, replay, joined_at, place, subject, metadata, draw, milestone,
    status, reason, admitted_at, session_expires_at, window_ends_at, claim_by, idle_by, label,
    ended_at
)
SELECT
    $3::text || member, $1::text, $2::text, seq, replay, from_ms(joined_at), place, subject,
    metadata::jsonb, draw, milestone, coalesce(status, 'waiting'), reason, from_ms(admitted_at),
    from_ms(expires_at), from_ms(window_ends_at), from_ms(claim_by), from_ms(idle_by), label,
    from_ms(ended_at)
FROM unnest(
    $4::text[], $5::bigint[], $6::text[], $7::bigint[], $8::bigint[], $9::text[], $10::text[],
    $11::int[], $12::int[], $13::text[], $14::text[], $15::bigint[], $16::bigint[], $17::bigint[],
    $18::bigint[], $19::bigint[], $20::text[], $21::bigint[]
) AS batch (
    member, seq, replay, joined_at, place, subject, metadata, draw, milestone, status, reason,
    admitted_at, expires_at, window_ends_at, claim_by, idle_by, label, ended_at
)
ON CONFLICT (id) DO UPDATE SET
    place = excluded.place, draw = excluded.draw, milestone = excluded.milestone,
    status = excluded.status, reason = excluded.reason, admitted_at = excluded.admitted_at,
    session_expires_at = excluded.session_expires_at, window_ends_at = excluded.window_ends_at,
    claim_by = excluded.claim_by, idle_by = excluded.idle_by, label = excluded.label,
    ended_at = excluded.ended_at
WHERE tickets.ended_at IS NULL
