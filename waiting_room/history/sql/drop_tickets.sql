-- Removes a batch of a queue's ended tickets, with their devices and events. Deliveries go with
-- their events. $1 queue, $2 ended before when, $3 how many
WITH due AS MATERIALIZED (
    SELECT ARRAY(
        SELECT id FROM tickets WHERE queue_id = $1::text AND ended_at < $2::timestamptz
        ORDER BY ended_at LIMIT $3::int FOR UPDATE SKIP LOCKED
    ) AS ids
), dropped_events AS (
    DELETE FROM events WHERE ticket_id = ANY ((SELECT ids FROM due)::text[])
), dropped_devices AS (
    DELETE FROM devices WHERE ticket_id = ANY ((SELECT ids FROM due)::text[])
)
DELETE FROM tickets WHERE id = ANY ((SELECT ids FROM due)::text[])
