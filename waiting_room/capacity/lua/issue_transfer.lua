-- Keeps a transfer code for a live ticket.
--   the last key: the ticket's transfer codes
--   ARGV[2]:      the code's digest
--   args:         member, life_ms, max_codes
--   result:       {'done'}, {'ended'} or {'too_many_transfers', seconds to wait}
-- @include transact, allowances, codes

return transact(function(q)
  local t = load_ticket(args.member)
  if not (t and is_live(t)) then return {'ended'} end
  local wait_seconds = spend_allowance(q, t, 'transfers')
  if wait_seconds then return {'too_many_transfers', wait_seconds} end
  keep_code(args.life_ms, args.max_codes)
  return {'done'}
end)
