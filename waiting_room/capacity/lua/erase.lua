-- Cancels a subject's live ticket, and has history erase the subject once it has caught up.
--   args:    subject
--   result:  the sequence number at which history has done so
--   records: ticket.cancelled, subject.erased, ticket.admitted

return transact(function(q)
  local member = redis.call('HGET', SUBJECTS, args.subject)
  local t = member and settle(q, load_ticket(member))
  if t and is_live(t) then end_ticket(q, t, 'cancelled', 'revoked') end
  record(q, 'subject.erased', nil, nil, {subject = args.subject})
  local erased_seq = q.state.seq
  fill_slots(q)
  return erased_seq
end)
