-- Seats again, from its own token, a ticket that Valkey lost before history saw it.
--   args:    member, ticket_id, joined_at, subject, and place, or draw with priority
--   result:  ticket, or false if it cannot have been lost
--   records: ticket.joined; place.moved and ticket.cancelled if the subject has joined again
-- @include transact, memos

-- History keeps an ended ticket for a day at least. An older one may be unknown for that reason.
local LONGEST_RETURN_MS = 86400000

local function was_erased()
  local erased_at = args.subject and recall('erased:' .. redis.sha1hex(QUEUE .. args.subject))
  return erased_at and args.joined_at <= tonumber(erased_at)
end

-- Returns the place, and the number of the draw if that gave it.
local function place_of(q)
  local draw = q.state.draw
  if args.place then return args.place end
  if draw and draw.number == args.draw then
    return drawn_place(draw, args.priority, args.subject or args.ticket_id), draw.number
  end
  return next_place(q, args.priority)
end

-- One person, one place: the newer ticket takes over the better place.
local function hand_over(q, t, newer)
  t.subject = nil
  create_ticket(q, t, {reseated = true})
  end_ticket(q, t, 'cancelled', 'superseded')
  if newer.status == 'waiting' and t.place < newer.place then
    leave_line(q, newer)
    newer.place, newer.draw = t.place, t.draw
    enter_line(q, newer)
    record(q, 'place.moved', newer.member, save_ticket(newer))
  end
end

return transact(function(q)
  local t = settle(q, load_ticket(args.member))
  if t then return describe_ticket(q, t) end
  local memo = 'reseated:' .. args.member
  if args.joined_at > (q.state.restored_at or 0) or args.joined_at < q.now - LONGEST_RETURN_MS
    or recall(memo) or was_erased() then
    return false
  end

  remember(q, memo, '')
  t = {member = args.member, joined_at = args.joined_at, subject = args.subject}
  t.place, t.draw = place_of(q)
  local holder = t.subject and redis.call('HGET', SUBJECTS, t.subject)
  local newer = holder and settle(q, load_ticket(holder))
  if newer and is_live(newer) then
    hand_over(q, t, newer)
  else
    create_ticket(q, t, {reseated = true})
    enter_line(q, t)
    settle(q, t)
  end
  fill_slots(q)
  return describe_ticket(q, load_ticket(t.member))
end)
