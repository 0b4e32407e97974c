-- Held slots. A newcomer at the guard of an always-on queue takes a slot before it has a ticket,
-- because many clients never send a cookie back.
--
-- A hold's name is a hash of the address, a hash of the user agent, and a part that never repeats.
-- @include queue

local HOLD_MS = 30000
local MAX_HOLDS_PER_ADDRESS = 20

local function is_held(q, name)
  local deadline = redis.call('ZSCORE', HOLDS, name)
  return deadline and deadline + skew > q.now
end

local function holds_of(q, address)
  local names = {}
  for _, name in ipairs(redis.call('ZRANGEBYLEX', HOLD_NAMES, '[' .. address, '(' .. address .. '~')) do
    if is_held(q, name) then names[#names + 1] = name end
  end
  return names
end

local function add_hold(q, name)
  q.state.holds_until, q.changed, q.held = q.now + HOLD_MS, true, q.held + 1
  redis.call('ZADD', HOLDS, q.state.holds_until - skew, name)
  redis.call('ZADD', HOLD_NAMES, 0, name)
end

local function remove_hold(q, name)
  q.held = q.held - redis.call('ZREM', HOLDS, name)
  redis.call('ZREM', HOLD_NAMES, name)
end

local function remove_all_holds(q)
  redis.call('UNLINK', HOLDS, HOLD_NAMES)
  q.state.holds_until, q.changed, q.held = nil, true, 0
end

-- Only frees memory: a hold stops counting at its deadline.
local function forget_lapsed_holds(q, max)
  if not q.state.holds_until then return end
  if q.state.holds_until <= q.now then return remove_all_holds(q) end
  local lapsed = redis.call('ZRANGEBYSCORE', HOLDS, '-inf', q.now - skew, 'LIMIT', 0, max)
  if #lapsed > 0 then
    redis.call('ZREM', HOLDS, unpack(lapsed))
    redis.call('ZREM', HOLD_NAMES, unpack(lapsed))
  end
end

local function next_hold_lapses_at(q)
  local first = q.held > 0 and redis.call('ZRANGEBYSCORE', HOLDS, '(' .. whole(q.now - skew), '+inf',
    'WITHSCORES', 'LIMIT', 0, 1)
  return first and first[2] + skew or math.huge
end
