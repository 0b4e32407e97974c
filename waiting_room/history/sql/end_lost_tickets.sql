-- Ends tickets that Valkey has ended, in a part of history that Postgres has lost. $1 their ids
UPDATE tickets SET
    status = CASE status WHEN 'waiting' THEN 'expired' ELSE 'session_expired' END,
    reason = 'history_lost', ended_at = now()
WHERE id = ANY ($1::text[]) AND ended_at IS NULL
