-- Adds a batch to its queue's intervals and tallies. The relay holds its history's lock.
-- $1 queue, $2 the spans, finest first, $3 days that the finest is kept, $4 the batch's intervals,
-- $5 its tallies. The batch's waiting, active and their peaks count from where the queue stood.
WITH batch AS (
    SELECT *, joined + admitted + left_line + sessions_ended > 0 AS has_tickets
    FROM json_to_recordset($4::text::json) AS batch (
        first_ms bigint, last_ms bigint, joined int, admitted int, left_line int,
        sessions_ended int, completed int, no_shows int, wait_ms bigint, longest_wait_ms bigint,
        session_ms bigint, waiting int, active int, peak_waiting int, peak_active int,
        has_capacity boolean, capacity int
    )
), stood AS (
    SELECT coalesce(max(waiting), 0) AS waiting, coalesce(max(active), 0) AS active
    FROM intervals WHERE queue_id = $1::text AND span_seconds = 0
), earlier AS (
    -- The settings may have changed since these records, so they are only the last resort.
    SELECT CASE WHEN latest.starts_at IS NULL THEN (settings ->> 'capacity')::int
        ELSE latest.capacity END AS capacity
    FROM queues LEFT JOIN (
        SELECT starts_at, capacity FROM intervals
        WHERE queue_id = $1::text AND span_seconds = ($2::int[])[2]
        ORDER BY starts_at DESC
        LIMIT 1
    ) AS latest ON true
    WHERE id = $1::text
), tallied AS (
    INSERT INTO tallies (queue_id, kind, name, count)
    SELECT $1::text, tally ->> 0, tally ->> 1, (tally ->> 2)::bigint
    FROM json_array_elements($5::text::json) AS tally
    ON CONFLICT (queue_id, kind, name) DO UPDATE SET count = tallies.count + excluded.count
), pruned AS (
    DELETE FROM intervals
    WHERE queue_id = $1::text AND span_seconds = ($2::int[])[1]
        AND starts_at < (SELECT from_ms(min(first_ms)) FROM batch WHERE has_tickets)
            - $3::int * interval '1 day'
)
INSERT INTO intervals AS kept (
    queue_id, span_seconds, starts_at, first_event_at, last_event_at, joined, admitted, left_line,
    sessions_ended, completed, no_shows, wait_ms, longest_wait_ms, session_ms, waiting, active,
    peak_waiting, peak_active, capacity
)
SELECT
    $1::text, span, from_ms(coalesce(first_ms - first_ms % nullif(span * 1000, 0), 0)),
    from_ms(min(first_ms)), from_ms(max(last_ms)), sum(joined), sum(admitted), sum(left_line),
    sum(sessions_ended), sum(completed), sum(no_shows), sum(wait_ms), max(longest_wait_ms),
    sum(session_ms),
    stood.waiting + (array_agg(batch.waiting ORDER BY last_ms DESC))[1],
    stood.active + (array_agg(batch.active ORDER BY last_ms DESC))[1],
    stood.waiting + max(peak_waiting), stood.active + max(peak_active),
    (array_agg(
        CASE WHEN has_capacity THEN batch.capacity ELSE (SELECT capacity FROM earlier) END
        ORDER BY last_ms DESC
    ))[1]
FROM batch, stood, unnest($2::int[]) AS span
-- A setting that is changed a week before or after the sale does not make the sale longer.
WHERE span > 0 OR has_tickets
GROUP BY 2, 3, stood.waiting, stood.active
ON CONFLICT (queue_id, span_seconds, starts_at) DO UPDATE SET
    last_event_at = greatest(kept.last_event_at, excluded.last_event_at),
    joined = kept.joined + excluded.joined,
    admitted = kept.admitted + excluded.admitted,
    left_line = kept.left_line + excluded.left_line,
    sessions_ended = kept.sessions_ended + excluded.sessions_ended,
    completed = kept.completed + excluded.completed,
    no_shows = kept.no_shows + excluded.no_shows,
    wait_ms = kept.wait_ms + excluded.wait_ms,
    longest_wait_ms = greatest(kept.longest_wait_ms, excluded.longest_wait_ms),
    session_ms = kept.session_ms + excluded.session_ms,
    waiting = excluded.waiting,
    active = excluded.active,
    peak_waiting = greatest(kept.peak_waiting, excluded.peak_waiting),
    peak_active = greatest(kept.peak_active, excluded.peak_active),
    capacity = excluded.capacity
