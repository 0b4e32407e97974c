-- Gives the tickets that were written back with no seq the seq of their join or, if that event is
-- lost, one as near to it as the clock tells. Pages of tickets need each to have its own.
-- $1 queue, $2 the last seq that history had kept, $3 every status
WITH found AS MATERIALIZED (
    SELECT id, greatest(to_ms(joined_at) * 1000, $2::bigint + 1) AS earliest, place,
        (SELECT min(seq) FROM events WHERE ticket_id = tickets.id AND type = 'ticket.joined') AS seq
    FROM tickets WHERE queue_id = $1::text AND status = ANY ($3::text[]) AND seq = 0
), ranked AS (
    SELECT id, earliest, row_number() OVER (ORDER BY earliest, place) AS rank
    FROM found WHERE seq IS NULL
), numbered AS (
    SELECT id, seq FROM found WHERE seq IS NOT NULL
    UNION ALL
    SELECT id, rank + max(earliest - rank) OVER (ORDER BY rank) FROM ranked
)
UPDATE tickets SET seq = numbered.seq FROM numbered WHERE tickets.id = numbered.id
