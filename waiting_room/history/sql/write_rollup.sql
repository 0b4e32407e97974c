-- Adds batches to their queues' intervals and tallies. The relay holds their histories' locks.
-- $1 the spans, finest first, $2 days that the finest is kept. For each batch: $3 its queue, $4 its
-- intervals, whose waiting, active and peaks count from where the queue stood, and $5 the start of
-- the first that has tickets. $6 to $9 the tallies.
-- OFFSET keeps a look-up for each queue, whatever the statistics say.
WITH tallied AS (
    INSERT INTO tallies (queue_id, kind, name, count)
    SELECT * FROM unnest($6::text[], $7::text[], $8::text[], $9::bigint[])
    ON CONFLICT (queue_id, kind, name) DO UPDATE SET count = tallies.count + excluded.count
), pruned AS (
    DELETE FROM intervals WHERE ctid = ANY (ARRAY(
        SELECT aged.ctid FROM unnest($3::text[], $5::bigint[]) AS queue (id, first_ms), LATERAL (
            SELECT ctid FROM intervals
            WHERE queue_id = queue.id AND span_seconds = ($1::int[])[1]
                AND starts_at < from_ms(first_ms) - $2::int * interval '1 day'
            OFFSET 0
        ) AS aged
    ))
)
INSERT INTO intervals AS kept (
    queue_id, span_seconds, starts_at, first_event_at, last_event_at, joined, admitted, left_line,
    sessions_ended, completed, no_shows, wait_ms, longest_wait_ms, session_ms, waiting, active,
    peak_waiting, peak_active, capacity
)
SELECT queue.id, sums.*
FROM unnest($3::text[], $4::text[]) AS queue (id, document), LATERAL (
    SELECT coalesce(max(waiting), 0) AS waiting, coalesce(max(active), 0) AS active
    FROM intervals WHERE queue_id = queue.id AND span_seconds = 0
) AS stood, LATERAL (
    -- The settings may have changed since these records, so they are only the last resort.
    SELECT CASE WHEN count(*) > 0 THEN max(capacity)
        ELSE (SELECT (settings ->> 'capacity')::int FROM queues WHERE id = queue.id) END AS capacity
    FROM (
        SELECT capacity FROM intervals
        WHERE queue_id = queue.id AND span_seconds = ($1::int[])[2]
        ORDER BY starts_at DESC
        LIMIT 1
    ) AS latest
) AS earlier, LATERAL (
    SELECT
        span, from_ms(coalesce(first_ms - first_ms % nullif(span * 1000, 0), 0)),
        from_ms(min(first_ms)), from_ms(max(last_ms)), sum(joined), sum(admitted), sum(left_line),
        sum(sessions_ended), sum(completed), sum(no_shows), sum(wait_ms), max(longest_wait_ms),
        sum(session_ms),
        stood.waiting + (array_agg(batch.waiting ORDER BY last_ms DESC))[1],
        stood.active + (array_agg(batch.active ORDER BY last_ms DESC))[1],
        stood.waiting + max(peak_waiting), stood.active + max(peak_active),
        (array_agg(
            CASE WHEN has_capacity THEN batch.capacity ELSE earlier.capacity END
            ORDER BY last_ms DESC
        ))[1]
    FROM json_to_recordset(document::json) AS batch (
        first_ms bigint, last_ms bigint, joined int, admitted int, left_line int,
        sessions_ended int, completed int, no_shows int, wait_ms bigint, longest_wait_ms bigint,
        session_ms bigint, waiting int, active int, peak_waiting int, peak_active int,
        has_capacity boolean, capacity int
    ), unnest($1::int[]) AS span
    -- A setting that is changed a week before or after the sale does not make the sale longer.
    WHERE span > 0 OR joined + admitted + left_line + sessions_ended > 0
    GROUP BY 1, 2
) AS sums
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
