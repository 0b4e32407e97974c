-- Drops a batch of $1 mails that count neither for a recipient's day nor for a live ticket.
DELETE FROM sent_mails WHERE (ticket_id, delivery_id) IN (
    SELECT ticket_id, delivery_id FROM sent_mails
    WHERE created_at < now() - interval '24 hours' AND NOT EXISTS (
        SELECT FROM tickets WHERE id = sent_mails.ticket_id AND ended_at IS NULL OFFSET 0
    )
    LIMIT $1::int FOR UPDATE SKIP LOCKED
)
