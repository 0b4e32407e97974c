-- Locks the rows of $1 for an update, and gives those that nobody else is changing.
SELECT id FROM queues WHERE id = ANY ($1::text[]) FOR NO KEY UPDATE SKIP LOCKED
