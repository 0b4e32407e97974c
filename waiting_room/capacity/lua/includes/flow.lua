-- Counts what moves the line: sessions that end, people who leave, and calls. The counts wait in
-- the queue's state until outlook.lua learns from them.
-- @include queue

-- Sessions are counted by length, in bins that each end 19% later than the one before.
local BINS_PER_E = 4 / math.log(2)
-- Of the earlier calls' weight, so that about the last twenty set the rate.
local KEPT_PER_CALL = 0.95

local function count_end(q, t, reason)
  local news = q.state.flow_news or {sessions = 0}
  local name = 'left'
  if t.status == 'admitted' then
    -- A session that began unseen would count only if it was a long one.
    if q.rules.mode ~= 'capacity' or t.admitted_at < (q.state.flow_since or q.now) then return end
    local seconds = math.max(1, q.now - t.admitted_at) / 1000
    name = (reason == 'unclaimed' or reason == 'timeout') and reason
      or tostring(math.ceil(math.log(seconds) * BINS_PER_E))
    local overrun_ms = math.min(q.now, t.expires_at) - t.window_ends_at
    if overrun_ms > 0 then news.overrun_ms = (news.overrun_ms or 0) + overrun_ms end
    news.sessions = news.sessions + 1
  elseif queue_status(q) ~= 'open' then
    return
  end
  news[name], q.state.flow_news = (news[name] or 0) + 1, news
end

-- Operator mode. Only the time in which someone could have been called counts.
local function count_calls(q)
  local state = q.state
  -- The first release's `meter` holds the same sums.
  local old = state.meter or {}
  local calls = state.calls
    or {at = q.now, count = 0, people = old.departures or 0, seconds = old.exposure or 0}
  if q.was_waiting > 0 and state.status == 'open' then
    -- A sweep comes every few seconds, so a longer gap is an outage or a step of the clock.
    calls.seconds = calls.seconds + math.max(0, math.min(60, (q.now - calls.at) / 1000))
  end
  if q.called > 0 then
    calls.count = calls.count * KEPT_PER_CALL + 1
    calls.people = (calls.people + q.called) * KEPT_PER_CALL
    calls.seconds = calls.seconds * KEPT_PER_CALL
  end
  calls.at, state.calls = q.now, calls
end
