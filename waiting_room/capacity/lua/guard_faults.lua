-- When the gate of an always-on queue was last asked in a way that lets nobody enter there.
--   args:   fault, to note one
--   result: the times, by fault
-- @include transact

return transact(function(q)
  if args.fault then
    q.state.guard_faults, q.changed = q.state.guard_faults or {}, true
    q.state.guard_faults[args.fault] = q.now
  end
  return q.state.guard_faults or false
end)
