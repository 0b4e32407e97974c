-- Reads a batch of tickets for their visitors, who count as present for a while.
--   args:    members, present_ms (by default, until the next poll is due), front (how many)
--   result:  tickets: per ticket, its position (0 in a draw), its fields if it has neither, or
--            false if it is not here; front: the first tickets' names, joined
--   records: the end of a ticket that was due
-- @include transact

return transact(function(q)
  local tickets, renewals = {}, {}
  local present_until = q.now - skew + (args.present_ms or next_poll_ms(q))
  -- Renewing a little further than asked spares most reads a write.
  local renewed_until = whole(present_until + q.rules.abandon_ms / 20)
  local hidden = before_opening(q)
  local presence = #args.members > 0 and redis.call('ZMSCORE', PRESENCE, unpack(args.members))
  local draw = hidden and presence and pending_draw(q)
  local places = draw and redis.call('ZMSCORE', WAITING, unpack(args.members))

  for index, member in ipairs(args.members) do
    if presence[index] and not q.state.closed then
      if not hidden then
        tickets[index] = redis.call('ZRANK', WAITING, member) + 1
      elseif draw and places[index] % LANE >= draw.base then
        tickets[index] = 0
      else
        tickets[index] = fields_of(load_ticket(member))  -- It waits out a postponement.
      end
      if tonumber(presence[index]) < present_until then
        renewals[#renewals + 1] = renewed_until
        renewals[#renewals + 1] = member
      end
    else
      local t = settle(q, load_ticket(member))
      tickets[index] = t and fields_of(t)
    end
  end
  if #renewals > 0 then redis.call('ZADD', PRESENCE, unpack(renewals)) end
  if #q.records > 0 then fill_slots(q) end

  local front = args.front and not hidden and redis.call('ZRANGE', WAITING, 0, args.front - 1)
  return {tickets = tickets, front = table.concat(front or {})}
end)
