-- What webhook deliveries need. A row whose ticket or endpoint is not its tenant's finds nothing.
SELECT deliveries.id, events.type, events.at, events.reason, tickets.id AS ticket_id,
    tickets.subject, tickets.metadata, webhooks.url, webhooks.sealed
FROM deliveries
JOIN events ON events.queue_id = deliveries.queue_id AND events.seq = deliveries.event_seq
JOIN tickets ON tickets.id = events.ticket_id AND tickets.tenant_id = deliveries.tenant_id
JOIN webhooks ON webhooks.id = deliveries.recipient AND webhooks.tenant_id = deliveries.tenant_id
WHERE deliveries.id = ANY ($1::bigint[]) AND webhooks.disabled_at IS NULL
