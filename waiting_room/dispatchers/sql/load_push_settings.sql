-- $1 tenants, $2 channel.
SELECT push_accounts.tenant_id, sealed, coalesce(document::text, '{}') AS messages,
    coalesce(tenants.config ->> 'hashKey', '') AS hash_key
FROM push_accounts LEFT JOIN push_messages USING (tenant_id)
JOIN tenants ON tenants.id = push_accounts.tenant_id
WHERE push_accounts.tenant_id = ANY ($1::text[]) AND channel = $2
