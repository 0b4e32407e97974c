#!lua flags=allow-oom
-- Reads a tenant's document, after storing the one given unless that is older.
--   KEYS[1]: the tenant; ARGV: nothing, or a version and its document
--   reply:   {the document, whether this run of the server wrote it}; empty if there is none
-- What another run wrote may have lost a key's revocation. A promotion begins a new run too.

local info = redis.call('INFO', 'server', 'replication')
local run_id = string.match(info, 'run_id:(%x+)') .. string.match(info, 'master_replid2:(%x+)')
local stored = redis.call('HMGET', KEYS[1], 'run_id', 'version', 'v1')

if ARGV[1] and tonumber(ARGV[1]) >= (tonumber(stored[2]) or 0) then
  redis.call('HSET', KEYS[1], 'run_id', run_id, 'version', ARGV[1], 'v1', ARGV[2])
  return {ARGV[2], 1}
end
return stored[3] and {stored[3], stored[1] == run_id and 1 or 0} or {}
