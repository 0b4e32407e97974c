-- A tenant's document for Valkey: whole rows, so that a later release's columns are passed on.
-- $1 tenant
SELECT (to_jsonb(tenants) - 'synced_version' || jsonb_build_object(
    'keys', (
        SELECT coalesce(jsonb_object_agg(digest, to_jsonb(keys)), '{}') FROM keys
        WHERE tenant_id = tenants.id AND revoked_at IS NULL
    ),
    'publishable_key', (
        SELECT publishable_key FROM keys
        WHERE tenant_id = tenants.id AND revoked_at IS NULL AND publishable_key IS NOT NULL
        ORDER BY created_at DESC LIMIT 1
    )
))::text
FROM tenants WHERE id = $1::text
