-- Reads the queue's settings, levers and totals.
--   result: document (JSON), totals, paused, closed (the reason), commitment, seed (once it is
--           revealed), backlog

return transact(function(q)
  local state, draw = q.state, q.state.draw or {}
  return {
    document = redis.call('HGET', QUEUE, 'document'), totals = state.totals,
    paused = state.paused or false, closed = state.closed, commitment = draw.commitment,
    seed = (draw.revealed or not before_opening(q)) and draw.seed or nil,
    backlog = state.recorded - state.relayed,
  }
end)
