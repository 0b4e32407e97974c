-- Things to remember for at least ten minutes. Two generations spare each entry an expiry.
-- @include queue
local MEMO_MS = 600000

local function recall(name)
  return redis.call('HGET', MEMOS, name) or redis.call('HGET', OLD_MEMOS, name)
end

local function remember(q, name, value)
  if q.now >= (q.state.memos_since or 0) + MEMO_MS then
    redis.call('UNLINK', OLD_MEMOS)
    if redis.call('EXISTS', MEMOS) == 1 then redis.call('RENAME', MEMOS, OLD_MEMOS) end
    q.state.memos_since, q.changed = q.now, true
  end
  redis.call('HSET', MEMOS, name, value)
end

local function forget_memos(q)
  if q.now >= (q.state.memos_since or math.huge) + 2 * MEMO_MS then
    redis.call('UNLINK', MEMOS, OLD_MEMOS)
    q.state.memos_since, q.changed = nil, true
  end
end

-- Joins are counted by address for a minute from the first. Returns when that minute ends.
local function forget_addresses(q)
  local ends_at = (q.state.addresses_since or math.huge) + 60000
  if q.now < ends_at then return ends_at end
  redis.call('UNLINK', ADDRESSES)
  q.state.addresses_since, q.changed = nil, true
  return math.huge
end

-- Returns nothing while the address may join.
local function address_limit_ends_at(q, address)
  if not q.rules.joins_per_address then return end
  local ends_at = forget_addresses(q)
  return tonumber(redis.call('HGET', ADDRESSES, address) or 0) >= q.rules.joins_per_address and ends_at
end

local function count_join(q, address)
  if q.rules.joins_per_address then
    redis.call('HINCRBY', ADDRESSES, address, 1)
    q.state.addresses_since = q.state.addresses_since or q.now
  end
end
