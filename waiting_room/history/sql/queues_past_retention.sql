-- The queues that have something to drop: each with the moment before which tickets are too old,
-- and whether the queue itself was deleted before that.
SELECT id, cutoff, coalesce(deleted_at < cutoff, false)
FROM queues, LATERAL (
    SELECT now() - make_interval(hours => 24 * (settings ->> 'retentionDays')::int) AS cutoff
) AS retention
WHERE deleted_at < cutoff
    OR (SELECT min(ended_at) FROM tickets WHERE queue_id = queues.id) < cutoff
