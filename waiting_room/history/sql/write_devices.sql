-- Applies the last change to each device of a batch. A change with no token is a removal.
WITH batch AS (
    SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::bigint[])
        AS batch (ticket_id, installation_id, platform, token, locale, at)
), removed AS (
    DELETE FROM devices USING batch
    WHERE batch.token IS NULL
        AND devices.ticket_id = batch.ticket_id AND devices.installation_id = batch.installation_id
)
INSERT INTO devices (ticket_id, installation_id, platform, token, locale, registered_at)
SELECT ticket_id, installation_id, platform, token, locale, from_ms(at)
FROM batch WHERE token IS NOT NULL
ON CONFLICT (ticket_id, installation_id) DO UPDATE SET
    platform = excluded.platform, token = excluded.token, locale = excluded.locale,
    registered_at = excluded.registered_at
