-- $1 queue, $2 what ticket ids start with.
INSERT INTO events (queue_id, seq, ticket_id, type, at, reason, detail)
SELECT $1::text, seq, $2::text || member, type, from_ms(at), reason, detail::jsonb
FROM unnest($3::bigint[], $4::text[], $5::text[], $6::bigint[], $7::text[], $8::text[])
    AS batch (seq, member, type, at, reason, detail)
