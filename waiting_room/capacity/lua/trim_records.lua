-- Drops records that history now holds, and the tickets that ended in them.
--   args:   epoch, seq, recorded, ended
--   reply:  how many records are left

local packed = redis.call('HGET', QUEUE, 'state')
local state = packed and cmsgpack.unpack(packed)
if not state or state.epoch ~= args.epoch then return 0 end

redis.call('XTRIM', RECORDS, 'MINID', whole(args.seq + 1))
for first = 1, #args.ended, 1000 do
  redis.call('HDEL', TICKETS, unpack(args.ended, first, math.min(first + 999, #args.ended)))
end
state.relayed = math.max(state.relayed, args.recorded)
redis.call('HSET', QUEUE, 'state', cmsgpack.pack(state))
return state.recorded - state.relayed
