-- The lease under which one process restores a queue. It also names the server's run, so that a
-- restore cannot go on after the server lost its first half.
-- @include queue
local LEASE_MS = 4000

local function renew_lease()
  redis.call('HSET', QUEUE, 'lease', args.lease .. run_id(),
    'lease_until', math.floor(clock_us() / 1000) + LEASE_MS)
end

local function holds_lease()
  return redis.call('HGET', QUEUE, 'lease') == args.lease .. run_id()
end
