-- A ticket as it is stored, and its place in the line. codec.py writes out its fields.
-- @include queue

-- A place is lane * LANE + value. The value follows the clock, in units of 10 microseconds, or lies
-- in the range of a draw. All stay below 2^53, where Lua's numbers and scores are exact.
local LANE = 2 ^ 50
local DRAW_RANGE = 2 ^ 40
local TOP_PRIORITY = 7

local TICKET_TIMES = {TICKET.TIMES}

local function shifted(fields, by_ms)
  if by_ms == 0 then return fields end
  local copy = {unpack(fields)}
  for _, index in ipairs(TICKET_TIMES) do copy[index] = copy[index] and copy[index] + by_ms end
  return copy
end

-- Unset fields at the end are left off, so that an anonymous waiting ticket is two numbers.
local function fields_of(t)
  local fields = {TICKET.PACKED}
  -- What a later release has added is kept.
  for index = #fields + 1, t.stored and #t.stored or 0 do fields[index] = t.stored[index] end
  local last = #fields
  while not fields[last] do
    fields[last], last = nil, last - 1
  end
  return fields
end

local function ticket_of(member, fields)
  return {member = member, stored = fields, TICKET.UNPACKED}
end

local function unpack_ticket(member, packed)
  return ticket_of(member, shifted(cmsgpack.unpack(packed), skew))
end

local function load_ticket(member)
  local packed = redis.call('HGET', TICKETS, member)
  return packed and unpack_ticket(member, packed)
end

local function save_ticket(t)
  local fields = fields_of(t)
  redis.call('HSET', TICKETS, t.member, cmsgpack.pack(shifted(fields, -skew)))
  return fields
end

local function is_live(t)
  return t.status == 'waiting' or t.status == 'admitted'
end

-- Before opening nobody has a position: it would give the draw away.
local function position_of(q, t)
  return t.status == 'waiting' and not before_opening(q)
    and redis.call('ZRANK', WAITING, t.member) + 1
end

local function describe_ticket(q, t)
  return {t.member, fields_of(t), position_of(q, t)}
end

local function ticket_id_of(t)
  return 't' .. string.match(QUEUE, '{q(.*)}') .. t.member
end

local function drawn_place(draw, priority, name)
  local lot = tonumber(string.sub(redis.sha1hex(draw.seed .. ':' .. name), 1, 10), 16)
  return (TOP_PRIORITY - priority) * LANE + draw.base + lot
end

local function next_place(q, priority)
  local state = q.state
  state.last_place = math.max(state.last_place + 1, math.floor(q.now_us / 10) + state.place_offset)
  return (TOP_PRIORITY - priority) * LANE + state.last_place
end

local function milestone_entry(milestone, place, member)
  return string.format('%07d:%016.0f:%s', milestone, place, member)
end

-- The warning has no fixed position, so it stands under milestone 0.
local function await_milestone(t)
  if t.warning == 'due' then
    redis.call('ZADD', MILESTONES, 0, milestone_entry(0, t.place, t.member))
  end
  if t.milestone and t.milestone > 0 then
    redis.call('ZADD', MILESTONES, 0, milestone_entry(t.milestone, t.place, t.member))
  end
end

local function forget_milestone(t)
  if t.warning == 'due' then redis.call('ZREM', MILESTONES, milestone_entry(0, t.place, t.member)) end
  if t.milestone and t.milestone > 0 then
    redis.call('ZREM', MILESTONES, milestone_entry(t.milestone, t.place, t.member))
  end
end

local function enter_line(q, t)
  redis.call('ZADD', WAITING, t.place, t.member)
  redis.call('ZADD', PRESENCE, q.now - skew + next_poll_ms(q), t.member)
  await_milestone(t)
  q.waiting = q.waiting + 1
end

local function leave_line(q, t)
  q.waiting = q.waiting - redis.call('ZREM', WAITING, t.member)
  redis.call('ZREM', PRESENCE, t.member)
  forget_milestone(t)
end

-- `leave_line` for the first in line, with one command for each key.
local function take_front(q, most)
  local members, tickets = redis.call('ZRANGE', WAITING, 0, most - 1), {}
  if #members == 0 then return tickets end
  for index, packed in ipairs(redis.call('HMGET', TICKETS, unpack(members))) do
    tickets[index] = unpack_ticket(members[index], packed)
    forget_milestone(tickets[index])
  end
  q.waiting = q.waiting - redis.call('ZREMRANGEBYRANK', WAITING, 0, #members - 1)
  redis.call('ZREM', PRESENCE, unpack(members))
  return tickets
end
