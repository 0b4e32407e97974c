-- $1 worker, $2 for how many seconds to count it alive; then per lane, how long ago it took a lease.
WITH forgotten AS (
    DELETE FROM dispatch_workers WHERE id <> $1 AND alive_until < now() - interval '1 hour'
)
INSERT INTO dispatch_workers (id, channel, lane, alive_until, claimed_at)
SELECT $1, channel, lane, now() + make_interval(secs => $2), now() - make_interval(secs => idle)
FROM unnest($3::text[], $4::text[], $5::float[]) AS served (channel, lane, idle)
ON CONFLICT (id, channel, lane) DO UPDATE
SET alive_until = excluded.alive_until, claimed_at = excluded.claimed_at
