-- Sets up a queue that has no history yet, unless it is here already.
--   args:    settings
--   records: queue.draw_committed
-- @include transact, settings

if redis.call('EXISTS', QUEUE) == 1 then return refuse('restoring') end
local q = make_queue(new_state(0), args.settings.rules)
redis.call('HSET', QUEUE, 'run_id', run_id())
apply_settings(q, args.settings)
close_on_schedule(q)
return finish(q)
