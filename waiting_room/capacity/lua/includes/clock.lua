-- The one clock of every script: the service's time (see clock.py), since Valkey's may step. For
-- that reason nothing relies on a key's expiry. Tests load another clock in its place.
local function clock_us()
  return args.now_us
end

-- With no heartbeat for this long, the service counts as down.
local HEARTBEAT_GAP_MS = 3000

-- Changes whenever writes may have been lost: at a restart, and at each promotion, since a server
-- that lost its role and got it back has another's data under its old run_id.
local function run_id()
  local info = redis.call('INFO', 'server', 'replication')
  local started = select(2, string.find(info, 'run_id:', 1, true))
  local promoted = select(2, string.find(info, 'master_replid2:', started, true))
  return info:sub(started + 1, started + 40) .. info:sub(promoted + 1, promoted + 40)
end
