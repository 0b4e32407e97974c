-- What one ticket's visitor may make us store: a few changes at once, then one a minute. Nothing
-- is earned back until history has the last change, so an outage does not add up either.
-- @include queue
local MAX_BURST = 20
local EARNED_EVERY_MS = 60000

-- Returns nothing if the ticket may have one more change of that kind, else the seconds to wait.
local function spend_allowance(q, t, kind, is_recorded)
  local packed = redis.call('HGET', ALLOWANCES, t.member)
  local all, now = packed and cmsgpack.unpack(packed) or {}, q.now - skew
  local spent, since, recorded = unpack(all[kind] or {0, now, 0})
  local is_relayed = q.state.relayed >= recorded
  local earned = is_relayed and math.max(0, math.floor((now - since) / EARNED_EVERY_MS)) or 0
  spent, since = math.max(0, spent - earned), since + earned * EARNED_EVERY_MS
  if spent >= MAX_BURST then
    return math.ceil((EARNED_EVERY_MS - (now - since) % EARNED_EVERY_MS) / 1000)
  end
  all[kind] = {spent + 1, since, q.state.recorded + #q.records + (is_recorded and 1 or 0)}
  redis.call('HSET', ALLOWANCES, t.member, cmsgpack.pack(all))
end
