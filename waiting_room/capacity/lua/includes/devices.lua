-- A ticket's devices, and the positions at which they are told.
-- @include ticket, allowances
local MOST_DEVICES = 5
local MILESTONE_POSITIONS = {1000, 50}

-- Returns -1 when no milestone lies ahead. Before opening, the position is not known.
local function milestone_ahead_of(position)
  for _, milestone in ipairs(MILESTONE_POSITIONS) do
    if not position or milestone < position then return milestone end
  end
  return -1
end

local function drop_devices(q, t, should_drop)
  local kept = {}
  for index, device in ipairs(t.devices or {}) do
    if should_drop(device, index) then
      record(q, 'device.removed', t.member, nil, {installation_id = device[DEVICE.installation_id]})
    else
      kept[#kept + 1] = device
    end
  end
  t.devices = #kept > 0 and kept
end

-- The tokens that a ticket has had on a platform that limits them, this device's included. Removed
-- ones still count. They are kept with its allowances, and a rebuild knows only the present ones.
local function tokens_with(t, device)
  local packed = redis.call('HGET', ALLOWANCES, t.member)
  local tokens, count = packed and cmsgpack.unpack(packed)[device.platform] or {}, 0
  for _, other in ipairs(t.devices or {}) do
    if other[DEVICE.platform] == device.platform then tokens[other[DEVICE.digest]] = true end
  end
  tokens[device.digest] = true
  for _ in pairs(tokens) do count = count + 1 end
  return tokens, count
end

-- A device replaces any with its installation id or its token. When there is no room, the oldest
-- gives way if `may_evict`. Returns {refusal, seconds to wait}, or nothing.
local function add_device(q, t, device, may_evict)
  local entry = {DEVICE.PACKED}
  for _, other in ipairs(t.devices or {}) do
    if other[DEVICE.installation_id] == device.installation_id
      and other[DEVICE.platform] == device.platform and other[DEVICE.digest] == device.digest then
      -- After a rebuild the locale is not known here.
      local locale = other[DEVICE.locale]
      if locale == entry[DEVICE.locale] or (not locale and is_backlog_full(q)) then return end
    end
  end
  if is_backlog_full(q) then return {'backlog_full'} end
  local function is_replaced(other)
    return other[DEVICE.installation_id] == device.installation_id
      or other[DEVICE.digest] == device.digest
  end
  local others = 0
  for _, other in ipairs(t.devices or {}) do
    if not is_replaced(other) then others = others + 1 end
  end
  if others >= MOST_DEVICES and not may_evict then return {'too_many_devices'} end
  local tokens, count
  if device.max_tokens then tokens, count = tokens_with(t, device) end
  if tokens and count > device.max_tokens then return {'too_many_tokens'} end
  local wait_seconds = spend_allowance(q, t, 'devices', true)
  if wait_seconds then return {'too_many_changes', wait_seconds} end
  if tokens then
    local all = cmsgpack.unpack(redis.call('HGET', ALLOWANCES, t.member))
    all[device.platform] = tokens
    redis.call('HSET', ALLOWANCES, t.member, cmsgpack.pack(all))
  end

  drop_devices(q, t, function(other, index)
    return is_replaced(other) or (others >= MOST_DEVICES and index == 1)
  end)
  t.devices = t.devices or {}
  table.insert(t.devices, entry)
  if t.status == 'waiting' then
    t.milestone = t.milestone or milestone_ahead_of(position_of(q, t))
    if device.is_warned then t.warning = t.warning or 'due' end
    await_milestone(t)
  end
  record(q, 'device.registered', t.member, save_ticket(t), device)
end
