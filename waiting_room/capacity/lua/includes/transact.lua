-- The frame around a queue's scripts: checks, the script's own work, then one write-back.
-- Replies are packed maps. `refused` names why nothing was done.
-- @include transitions, outlook, opening

local function refuse(why)
  return cmsgpack.pack({refused = why})
end

local function close_on_schedule(q)
  local closes_at = q.rules.closes_at
  -- Each closing time acts once, so that a queue can be reopened after it.
  if closes_at and closes_at <= q.now and closes_at ~= q.state.closed_for then
    q.state.closed_for = closes_at
    close_queue(q, q.state.closed or 'closed')
  end
end

local function finish(q, result)
  keep_outlook(q)
  write_back(q)
  return cmsgpack.pack({queue = snapshot(q), result = result})
end

local function transact(work)
  local stored = redis.call('HMGET', QUEUE, 'run_id', 'state', 'rules')
  if not stored[2] then return refuse('missing') end
  if stored[1] ~= run_id() then
    -- Another run of the server wrote this, so writes may have been lost since.
    if not args.by_maintenance then wake_maintenance() end
    return refuse('restoring')
  end
  local q = make_queue(cmsgpack.unpack(stored[2]), cmsgpack.unpack(stored[3]))
  if args.tenant_id and args.tenant_id ~= q.rules.tenant_id then return refuse('not_found') end
  if q.state.deleted and not args.by_maintenance then return refuse('not_found') end
  follow_opening(q)
  close_on_schedule(q)
  return finish(q, work(q))
end
