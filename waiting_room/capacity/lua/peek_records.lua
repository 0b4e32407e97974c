-- Reads the oldest records that history does not hold. It also works while the queue is restored.
--   args:   most (records, roughly)
--   reply:  {epoch, records written up to the last entry, the last seq trimmed, entry, ...};
--           empty when there is none
-- @include queue

local packed = redis.call('HGET', QUEUE, 'state')
if not packed then return {} end
local state = cmsgpack.unpack(packed)
local reply, from = {state.epoch, state.relayed, state.trimmed_seq or 0}, '-'
while true do
  local entries = redis.call('XRANGE', RECORDS, from, '+', 'COUNT', 16)
  if #entries == 0 then return #reply > 3 and reply or {} end
  for _, entry in ipairs(entries) do
    reply[2], reply[#reply + 1] = tonumber(entry[2][2]), entry[2][4]
    if reply[2] - state.relayed >= args.most or reply[2] == state.recorded then return reply end
    from = '(' .. entry[1]
  end
end
