-- Counts a mail, or gives the reason against it. $1 tenant, $2 recipient, $3 ticket, $4 delivery,
-- $5 the most for a ticket, $6 the most for a recipient in a day.
WITH verdict AS (
    SELECT CASE
        WHEN EXISTS (SELECT FROM mail_stops WHERE tenant_id = $1::text AND recipient = $2::text)
            THEN 'stopped'
        WHEN EXISTS (
            SELECT FROM sent_mails
            WHERE ticket_id = $3::text AND delivery_id = $4::bigint AND recipient = $2
        ) THEN NULL
        WHEN (SELECT count(*) FROM sent_mails WHERE ticket_id = $3) >= $5::int THEN 'ticket'
        WHEN (
            SELECT count(*) FROM sent_mails
            WHERE tenant_id = $1 AND recipient = $2 AND created_at > now() - interval '24 hours'
        ) >= $6::int THEN 'recipient'
    END AS reason
), counted AS (
    INSERT INTO sent_mails (tenant_id, recipient, ticket_id, delivery_id)
    SELECT $1, $2, $3, $4 FROM verdict WHERE reason IS NULL
    -- The device may have got another address between two attempts.
    ON CONFLICT (ticket_id, delivery_id) DO UPDATE SET recipient = excluded.recipient
)
SELECT reason FROM verdict
