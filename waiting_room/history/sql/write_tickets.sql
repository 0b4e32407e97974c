-- Writes each ticket of a batch as it stood after its last record. A final status is never changed.
-- $1 queue, $2 tenant, $3 what ticket ids start with. ticket_columns.py fills in the braces.
INSERT INTO tickets (id, queue_id, tenant_id, seq, replay, {columns})
SELECT $3::text || member, $1::text, $2::text, seq, replay, {values}
FROM unnest($4::text[], $5::bigint[], $6::text[], {arrays}) AS batch (member, seq, replay, {columns})
ON CONFLICT (id) DO UPDATE SET {updates}
WHERE tickets.ended_at IS NULL
