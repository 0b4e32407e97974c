-- Notes how far each queue's history now goes.
-- Removing a tenant raises the epoch without waiting for a batch, so the epoch is checked again.
UPDATE queues SET
    relayed_seq = batch.seq, totals = batch.totals::jsonb,
    levers = coalesce(batch.levers::jsonb, queues.levers),
    deleted_at = coalesce(queues.deleted_at, CASE WHEN is_deleted THEN now() END)
FROM unnest($1::text[], $2::bigint[], $3::bigint[], $4::text[], $5::text[], $6::boolean[])
    AS batch (id, epoch, seq, totals, levers, is_deleted)
WHERE queues.id = batch.id AND queues.epoch = batch.epoch
