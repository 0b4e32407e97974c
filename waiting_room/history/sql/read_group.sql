-- How far the history of each of $1 goes. The rows cannot be deleted until the transaction ends.
SELECT id, tenant_id, epoch, relayed_seq, totals FROM queues WHERE id = ANY ($1::text[])
FOR KEY SHARE SKIP LOCKED
