-- Cancels a subject's live ticket, and has history erase the subject as it catches up.
--   args:    subject
--   result:  the sequence number up to which records may name the subject
--   records: ticket.cancelled, subject.erased, ticket.admitted
-- @include transact, memos

return transact(function(q)
  local member = redis.call('HGET', SUBJECTS, args.subject)
  local t = member and settle(q, load_ticket(member))
  if t and is_live(t) then end_ticket(q, t, 'cancelled', 'revoked') end
  -- With nothing on its way to history, the caller finds all that there is in Postgres.
  if #q.records > 0 or q.state.recorded > q.state.relayed then
    record(q, 'subject.erased', nil, nil, {subject = args.subject})
  end
  -- For a reseat.lua that is under way, having found no tombstone just before there was one.
  if q.state.restored_at then
    remember(q, 'erased:' .. redis.sha1hex(QUEUE .. args.subject), whole(q.now))
  end
  local erased_seq = q.state.seq
  fill_slots(q)
  return erased_seq
end)
