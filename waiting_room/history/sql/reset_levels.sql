-- Sets how many wait and hold a session, from which later intervals count on.
-- $1 queue, $2 the spans, $3 now in ms, $4 waiting, $5 active, $6 since when in ms history is lost
WITH moments AS (
    SELECT span, from_ms(coalesce($3::bigint - $3::bigint % nullif(span * 1000, 0), 0)) AS starts_at
    FROM unnest($2::int[]) AS span
), clamped AS (
    UPDATE intervals SET waiting = greatest(waiting, 0), active = greatest(active, 0)
    WHERE queue_id = $1::text AND last_event_at >= from_ms($6::bigint)
        AND (span_seconds, starts_at) NOT IN (SELECT * FROM moments)
)
INSERT INTO intervals AS kept (
    queue_id, span_seconds, starts_at, first_event_at, last_event_at, joined, admitted, left_line,
    sessions_ended, completed, no_shows, wait_ms, longest_wait_ms, session_ms, waiting, active,
    peak_waiting, peak_active, capacity
)
SELECT
    $1::text, span, starts_at, from_ms($3::bigint), from_ms($3::bigint), 0, 0, 0, 0, 0, 0, 0, 0, 0,
    $4::bigint, $5::bigint, $4::bigint, $5::bigint,
    (SELECT (settings ->> 'capacity')::int FROM queues WHERE id = $1::text)
FROM moments
ON CONFLICT (queue_id, span_seconds, starts_at) DO UPDATE SET
    waiting = excluded.waiting, active = excluded.active, capacity = excluded.capacity,
    peak_waiting = greatest(kept.peak_waiting, excluded.waiting),
    peak_active = greatest(kept.peak_active, excluded.active)
