-- Takes the history locks, of class $2, of those queues among $1 that are free, and gives them.
-- From here on a wait for any other lock fails well before Postgres would look for a deadlock.
SELECT id, set_config('lock_timeout', '100ms', true), set_config('statement_timeout', '1s', true)
FROM unnest($1::text[]) AS id
WHERE pg_try_advisory_xact_lock($2::int, hashtext(id))
