-- What push deliveries need. A row whose ticket is not its tenant's finds nothing.
SELECT deliveries.id, events.type, events.at, events.reason, tickets.id AS ticket_id,
    queues.settings ->> 'name' AS queue_name, queues.external_id,
    devices.token, devices.locale, devices.registered_at,
    events.type = 'position.reached' AND EXISTS (
        SELECT FROM events AS later
        WHERE later.ticket_id = events.ticket_id AND later.type = events.type
            AND later.seq > events.seq
        OFFSET 0
    ) AS is_overtaken
FROM deliveries
JOIN events ON events.queue_id = deliveries.queue_id AND events.seq = deliveries.event_seq
JOIN tickets ON tickets.id = events.ticket_id AND tickets.tenant_id = deliveries.tenant_id
JOIN queues ON queues.id = deliveries.queue_id
JOIN devices ON devices.ticket_id = tickets.id AND devices.installation_id = deliveries.recipient
    AND devices.platform = deliveries.channel
WHERE deliveries.id = ANY ($1::bigint[])
