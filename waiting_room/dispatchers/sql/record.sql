-- Records results. A row that another worker has since taken has another lease, and is left alone.
UPDATE deliveries SET
    status = result.status,
    last_error = result.error,
    lease = NULL,
    due_at = now() + make_interval(secs => result.delay_seconds),
    finished_at = CASE WHEN result.status <> 'pending' THEN now() END
FROM unnest($1::bigint[], $2::uuid[], $3::text[], $4::text[], $5::float[])
    AS result (id, lease, status, error, delay_seconds)
WHERE deliveries.id = ANY ($1) AND deliveries.id = result.id AND deliveries.lease = result.lease
