-- Erases a batch of $1 addresses whose ticket has ended, once no mail is owed or the day is nearly
-- over. A deleted queue is not restored, so history may never hear of its tickets' ends.
DELETE FROM devices WHERE (ticket_id, installation_id) IN (
    SELECT ticket_id, installation_id FROM devices, LATERAL (
        SELECT coalesce(ended_at, (SELECT deleted_at FROM queues WHERE id = queue_id)) AS ended_at,
            ended_at IS NOT NULL AS is_recorded
        FROM tickets WHERE id = devices.ticket_id OFFSET 0
    ) AS ticket
    WHERE platform = 'email' AND (
        ended_at < now() - interval '23 hours'
        OR is_recorded AND NOT EXISTS (
            SELECT FROM events
            JOIN deliveries ON deliveries.queue_id = events.queue_id AND event_seq = seq
            WHERE events.ticket_id = devices.ticket_id AND channel = 'email'
                AND recipient = installation_id AND status = 'pending'
            OFFSET 0
        )
    )
    LIMIT $1::int FOR UPDATE OF devices SKIP LOCKED
)
