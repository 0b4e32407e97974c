-- Takes the lease to restore a queue. Until the restore is finished, the queue serves nobody.
--   args:   lease, stale_below_epoch (restores even a queue of this run, if its epoch is lower)
--   reply:  outcome ('healthy', 'leased' or 'begun'), and the epoch and seq of what is here
-- @include lease

local stored = redis.call('HMGET', QUEUE, 'run_id', 'state', 'lease', 'lease_until')
local state = stored[2] and cmsgpack.unpack(stored[2]) or {}
local run = run_id()
if stored[1] == run and state.epoch >= args.stale_below_epoch then
  return cmsgpack.pack({outcome = 'healthy'})
end
-- A lease that ends too far ahead was timed by another clock.
local left_ms = (tonumber(stored[4]) or 0) - clock_us() / 1000
local is_leased = stored[3] and string.sub(stored[3], -#run) == run
  and left_ms > 0 and left_ms < 2 * LEASE_MS
if is_leased and not holds_lease() then return cmsgpack.pack({outcome = 'leased'}) end

redis.call('HDEL', QUEUE, 'run_id')
renew_lease()
return cmsgpack.pack({outcome = 'begun', epoch = state.epoch, seq = state.seq})
