#!lua flags=allow-oom
-- Reads a tenant's document, after storing the one given if that is newer.
--   KEYS[1]: the tenant; ARGV: nothing, or a version and its document
--   reply:   the document, or nil if there is none to be trusted
-- What another run of the server wrote is not trusted: it may have lost a key's revocation.

-- A promotion begins a new run too.
local info = redis.call('INFO', 'server', 'replication')
local run_id = string.match(info, 'run_id:(%x+)') .. string.match(info, 'master_replid2:(%x+)')
local stored = redis.call('HMGET', KEYS[1], 'run_id', 'version', 'v1')
local is_trusted = stored[1] == run_id
if ARGV[1] and (not is_trusted or tonumber(ARGV[1]) > tonumber(stored[2])) then
  redis.call('HSET', KEYS[1], 'run_id', run_id, 'version', ARGV[1], 'v1', ARGV[2])
  return ARGV[2]
end
return is_trusted and stored[3]
