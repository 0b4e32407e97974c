-- Applies the settings if they are newer than those here.
--   args:    settings
--   records: queue.draw_committed, queue.draw_scheduled, queue.draw_revealed, queue.opened,
--            queue.closed, ticket.admitted
-- @include transact, settings

return transact(function(q)
  if args.settings.version > q.state.version then
    apply_settings(q, args.settings)
    close_on_schedule(q)
    drain_closed_line(q)
    fill_slots(q)
  end
end)
