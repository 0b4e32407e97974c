-- $1 tenants, $2 channel.
SELECT push_accounts.tenant_id, sealed, coalesce(document::text, '{}') AS messages
FROM push_accounts LEFT JOIN push_messages USING (tenant_id)
WHERE push_accounts.tenant_id = ANY ($1::text[]) AND channel = $2
