-- Changes whenever the data may have been replaced: by a restart, a failover, or a restore into a
-- new database, new tables or emptied ones.
SELECT concat_ws(
    ' ', extract(epoch FROM pg_postmaster_start_time()), oid, pg_relation_filenode('tenants')
)
FROM pg_database WHERE datname = current_database()
