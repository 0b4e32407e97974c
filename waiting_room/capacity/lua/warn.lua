-- Warns a batch of those who asked for it that their turn is near.
--   args:    through (the last position to warn)
--   records: turn.near
-- @include transact

return transact(function(q)
  if queue_status(q) ~= 'open' then return false end
  local first_outside = redis.call('ZRANGE', WAITING, args.through, args.through, 'WITHSCORES')
  local entries = redis.call('ZRANGEBYLEX', MILESTONES, '-',
    '(' .. milestone_entry(0, tonumber(first_outside[2]) or 2 ^ 53, first_outside[1] or ''),
    'LIMIT', 0, BATCH)
  for _, entry in ipairs(entries) do
    redis.call('ZREM', MILESTONES, entry)
    -- Release 0.1.0 leaves the entry behind when it admits or ends the ticket.
    local t = load_ticket(string.match(entry, '[^:]+$'))
    if t and t.status == 'waiting' and t.warning == 'due' then
      t.warning = 'given'
      record(q, 'turn.near', t.member, save_ticket(t))
    end
  end
  return #entries > 0
end)
