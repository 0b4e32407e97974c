-- Drops records that history now holds, and the tickets that ended in them.
--   args:   epoch, seq, recorded, ended
--   reply:  how many records are left
-- @include queue

local packed = redis.call('HGET', QUEUE, 'state')
local state = packed and cmsgpack.unpack(packed)
if not state or state.epoch ~= args.epoch then return 0 end

redis.call('XTRIM', RECORDS, 'MINID', whole(args.seq + 1))
for first = 1, #args.ended, 1000 do
  local last = math.min(first + 999, #args.ended)
  redis.call('HDEL', TICKETS, unpack(args.ended, first, last))
  redis.call('HDEL', ALLOWANCES, unpack(args.ended, first, last))
end
local before = math.max(1, state.recorded - state.relayed)
state.relayed = math.max(state.relayed, args.recorded)
-- An estimate, until the backlog is next empty.
state.backlog_bytes = math.floor((state.backlog_bytes or 0) * (state.recorded - state.relayed) / before)
state.trimmed_seq = math.max(state.trimmed_seq or 0, args.seq)
redis.call('HSET', QUEUE, 'state', cmsgpack.pack(state))
-- During a deploy, the first release's scripts add to a backlog without waking anyone.
if state.recorded == state.relayed and state.recorded ~= state.swept then wake_maintenance() end
return state.recorded - state.relayed
