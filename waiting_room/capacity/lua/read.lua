-- Reads one whole ticket, without counting its visitor as present.
--   args:    member
--   result:  ticket, or false if it is not here
--   records: the end of a ticket that was due
-- @include transact

return transact(function(q)
  local t = settle(q, load_ticket(args.member))
  if #q.records > 0 then fill_slots(q) end
  return t and describe_ticket(q, t)
end)
