-- The measured flow, from which waits are estimated.
--
-- In capacity mode it is sessions ended per second and per live session, so it stays true when
-- the capacity changes. In operator mode it is calls per second while people wait. Both are
-- averages whose past fades, and the published figure follows them gradually, so that a burst
-- does not make it jump.
--
-- When a sale opens all sessions are young, and the first few to end say little of the rest. So
-- nothing is published until this share of the slots has been given back.
local LEAST_TURNOVER = 0.25

local function measure_flow(q)
  local state = q.state
  local meter = state.meter or {at = q.now, age = 0, exposure = 0, departures = 0, turnover = 0}
  local seconds = math.max(0, q.now - meter.at) / 1000
  local memory_seconds = math.max(60, math.min(600, q.rules.session_ms / 4000))
  local kept = math.exp(-seconds / memory_seconds)
  local added = memory_seconds * (1 - kept)
  local by_slots = q.rules.mode == 'capacity'
  local exposed = by_slots and q.was_active or math.min(q.was_waiting, 1)

  meter.at = q.now
  meter.age = meter.age * kept + (exposed > 0 and added or 0)
  meter.exposure = meter.exposure * kept + exposed * added
  meter.departures = meter.departures * kept + q.departures
  meter.turnover = meter.turnover + q.departures / math.max(1, exposed)
  state.meter = meter

  if meter.age < 1 or meter.departures < 0.1 or meter.turnover < LEAST_TURNOVER then
    state.flow = nil
  else
    local slowest = by_slots and 1000 / (q.rules.session_ms + q.rules.extension_ms) or 0
    local measured = math.max(slowest, meter.departures / meter.exposure)
    local lag_seconds = math.max(2, math.min(30, meter.age / 4))
    state.flow = measured + ((state.flow or measured) - measured) * math.exp(-seconds / lag_seconds)
  end
end
