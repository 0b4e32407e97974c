-- A queue's intervals, merged into steps, after one row for how it stood before them.
-- $1 queue, $2 the span to read, $3 the step in ms, $4 from, $5 until, $6 both spans
(
    SELECT
        $4::bigint - $3::bigint AS at_ms, waiting, active, capacity, peak_waiting, peak_active,
        0 AS joined, 0 AS admitted, 0 AS left_line, 0 AS sessions_ended, 0 AS completed,
        0 AS no_shows, 0 AS wait_ms, 0 AS longest_wait_ms
    -- Fine rows are dropped in time, so a coarse one may be all that is left from before.
    FROM unnest($6::int[]) AS span, LATERAL (
        SELECT * FROM intervals
        WHERE queue_id = $1::text AND span_seconds = span
            AND starts_at <= from_ms($4::bigint - span * 1000)
        ORDER BY starts_at DESC
        LIMIT 1
    ) AS latest
    ORDER BY last_event_at DESC
    LIMIT 1
)
UNION ALL
SELECT
    to_ms(date_bin($3::bigint * interval '1 millisecond', starts_at, 'epoch')),
    (array_agg(waiting ORDER BY starts_at DESC))[1],
    (array_agg(active ORDER BY starts_at DESC))[1],
    (array_agg(capacity ORDER BY starts_at DESC))[1],
    max(peak_waiting), max(peak_active),
    sum(joined)::bigint, sum(admitted)::bigint, sum(left_line)::bigint,
    sum(sessions_ended)::bigint, sum(completed)::bigint, sum(no_shows)::bigint,
    sum(wait_ms)::bigint, max(longest_wait_ms)
FROM intervals
WHERE queue_id = $1::text AND span_seconds = $2::int
    AND starts_at BETWEEN from_ms($4::bigint) AND from_ms($5::bigint)
GROUP BY 1
