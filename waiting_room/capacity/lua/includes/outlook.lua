-- The outlook: how fast slots will come free from now on, and how sure that is. Every snapshot
-- carries it, and model/estimate.py turns it into the wait at a position.
--
-- It is per slot, so it knows neither the capacity nor the pace. It takes thousands of steps to
-- work out, so it is kept for a twentieth of a session, and only a queue without room has one.
-- @include transitions, visit_lengths

local function learn_outlook(q, is_wanted)
  -- All is inside one function, since every script pays for each that it defines.
  local exp, log, min, max = math.exp, math.log, math.min, math.max
  local SAMPLED_SESSIONS, STEPS, STEPS_PER_SESSION = 32, 16, 8
  local state, rules = q.state, q.rules
  local window, claim = rules.session_ms / 1000, rules.claim_ms and rules.claim_ms / 1000

  local function guess_of_visit()
    if not rules.expectedSessionSeconds then return {seconds = 0.27 * window, doubt = 0.6} end
    -- A visit that ends with no word from the site keeps its slot until it counts as idle.
    local unreported = rules.alwaysOn and 1 or 0.3
    local seconds = rules.expectedSessionSeconds + unreported * (rules.idle_ms or 0) / 1000
    return {seconds = min(window, seconds), doubt = 0.16}
  end

  -- A session that is part of the way through a bin counts as having outlived that part of it.
  local function add_outlived(outlived, seconds, weight)
    local at = log(max(0.001, seconds)) * BINS_PER_E
    local bin, part = math.floor(at), at % 1
    outlived[bin] = (outlived[bin] or 0) + weight * (1 - part)
    outlived[bin + 1] = (outlived[bin + 1] or 0) + weight * part
  end

  -- A session's weight fades from its admission. From its end, long ones would count for more.
  local function take_news(past, memory)
    local seconds = min(60, math.abs(q.now - state.flow_at) / 1000)
    local kept = exp(-seconds / memory)
    for _, bins in ipairs({past.ended, past.outlived}) do
      for bin, weight in pairs(bins) do bins[bin] = weight > 1e-4 and weight * kept or nil end
    end
    for _, name in ipairs({'visits', 'no_shows', 'overrun', 'left', 'waited'}) do
      past[name] = (past[name] or 0) * kept
    end
    if state.status == 'open' then past.waited = past.waited + seconds * q.was_waiting end
    for name, count in pairs(state.flow_news or {}) do
      local bin = tonumber(name)
      if bin or name == 'timeout' then
        local weight = count * exp(-(bin and exp(bin / BINS_PER_E) or window) / memory)
        past.visits = past.visits + weight
        if bin then past.ended[bin] = (past.ended[bin] or 0) + weight
        else add_outlived(past.outlived, window, weight) end
      elseif name == 'unclaimed' then
        past.no_shows = past.no_shows + count * exp(-(claim or 0) / memory)
      elseif name == 'overrun_ms' then
        past.overrun = past.overrun + count / 1000 * exp(-window / memory)
      elseif name == 'left' then
        past.left = past.left + count
      end
    end
    state.flow_news, state.flow_at = nil, q.now
  end

  -- Spread evenly over the deadlines, and so over the ages.
  local function sample_sessions(odds_of_coming)
    local count, sessions = min(q.active, SAMPLED_SESSIONS), {}
    for index = 1, count do
      local rank = math.floor((index - 0.5) * q.active / count)
      local t = load_ticket(redis.call('ZRANGE', SESSIONS, rank, rank)[1])
      local age = max(0, q.now - t.admitted_at) / 1000
      -- Most who come at all come soon, so each second makes a no-show likelier.
      local absent = claim and t.claim_by and 1 / (1 + odds_of_coming * exp(-12 * age / claim)) or 0
      sessions[index] = {
        age = age, absent = absent, is_seen = t.admitted_at >= state.flow_since,
        claim_in = ((t.claim_by or 0) - q.now) / 1000, ends_in = (t.expires_at - q.now) / 1000,
      }
    end
    return sessions
  end

  -- How often each slot has come free after each step, by its session and by those that follow.
  local function turnovers(sessions, fresh, share_lasting, step)
    local function add_ends(ends, session, weight)
      local now, before = max(1e-9, share_lasting(session.age)), 1
      for k = 1, STEPS do
        local seconds = k * step
        local stays = seconds < session.ends_in and share_lasting(session.age + seconds) / now or 0
        local after = (1 - session.absent) * stays + (seconds < session.claim_in and session.absent or 0)
        ends[k], before = (ends[k] or 0) + weight * (before - after), after
      end
      return ends
    end
    local freed, follow, total, totals = {}, add_ends({}, fresh, 1), 0, {}
    if #sessions == 0 then sessions = {fresh} end
    for _, session in ipairs(sessions) do add_ends(freed, session, 1 / #sessions) end
    for k = 1, STEPS do
      -- A session starts in the middle of a step, so its end may fall in either of two.
      for j = 1, k - 1 do freed[k] = freed[k] + freed[j] * (follow[k - j] + follow[k - j + 1]) / 2 end
      freed[k] = freed[k] / (1 - follow[1] / 2)
      total = total + freed[k]
      totals[k] = string.format('%.4f', total)
    end
    return table.concat(totals, ' ')
  end

  local stored = redis.call('HGET', QUEUE, 'flow')
  local past, guess = stored and cmsgpack.unpack(stored) or {ended = {}, outlived = {}}, guess_of_visit()
  local near = min(window, past.mean or guess.seconds)
  -- A few turnovers, and enough sessions for a steady mean.
  local memory = near * max(4, 300 / max(1, q.active))
  take_news(past, memory)

  local function format(seconds, doubt, spread, curve)
    -- Until the line shows otherwise, one in fifty leaves in the time of a session.
    local leaving = (past.left + 0.5) / (past.waited + 25 * seconds)
    local longest = (rules.session_ms + rules.extension_ms) / 1000
    return string.format('%.4g %.3f %.3f %.3g %.0f %s', seconds, doubt, spread, leaving, longest, curve)
  end

  local function outlook_of_slots()
    local sessions, outlived = sample_sessions((past.visits + 9) / (past.no_shows + 1)), {}
    for bin, weight in pairs(past.outlived) do outlived[bin] = weight end
    local visits, no_shows = past.visits, past.no_shows
    for _, session in ipairs(sessions) do
      local weight = session.is_seen and q.active / #sessions * exp(-session.age / memory) or 0
      add_outlived(outlived, session.age, weight * (1 - session.absent))
      visits, no_shows = visits + weight * (1 - session.absent), no_shows + weight * session.absent
    end
    local share_lasting, mean, doubt = fit_visit_lengths(past.ended, outlived, guess, near, window)
    local absent = claim and (no_shows + 1) / (visits + no_shows + 10) or 0
    local seconds = (1 - absent) * (mean + past.overrun / (past.visits + 1))
      + absent * min(window, claim or 0)
    local step = seconds / STEPS_PER_SESSION
    local fresh = {age = 0, absent = absent, claim_in = min(window, claim or 0), ends_in = window}
    -- A rough deviation over the mean, going by how many visits last half as long again.
    local spread = min(1, 0.25 + 3 * (1.5 * mean < window and share_lasting(1.5 * mean) or 0.05))
    doubt = math.sqrt(doubt ^ 2 + spread ^ 2 / (past.visits + past.no_shows + 30))
    past.mean = max(0.05, mean)
    return format(seconds, doubt, spread, turnovers(sessions, fresh, share_lasting, step)), seconds
  end

  local function outlook_of_calls()
    local calls = state.calls
    local seconds = max(1, calls.seconds) / max(KEPT_PER_CALL, calls.people)
    -- People who are called together wait alike, so a call is what counts as one observation.
    local spread = math.sqrt(max(1, calls.people / max(1, calls.count)))
    return format(seconds, 1 / math.sqrt(max(1, calls.count)), spread, ''), 0
  end

  if is_wanted then
    local text, seconds = (rules.mode == 'capacity' and outlook_of_slots or outlook_of_calls)()
    state.outlook = {
      text = text, at = q.now, kept_ms = math.floor(max(250, min(30000, seconds * 50))),
      version = state.version, active = q.active, sessions = math.floor(past.visits),
    }
  end
  redis.call('HSET', QUEUE, 'flow', cmsgpack.pack(past))
  q.changed = true
end

local function keep_outlook(q)
  local state, outlook, news = q.state, q.state.outlook, q.state.flow_news
  -- The clock may have been set back.
  state.flow_since, state.flow_at = math.min(q.now, state.flow_since or q.now), state.flow_at or q.now
  local is_wanted = queue_status(q) == 'open' and q.rules.capacity ~= 0
  if q.rules.mode == 'capacity' then
    is_wanted, state.calls = is_wanted and (q.waiting > 0 or not has_room(q)), nil
  else
    count_calls(q)
    is_wanted = is_wanted and state.totals.admitted > 0
  end
  state.meter, state.flow = nil, nil
  if outlook and outlook.version ~= state.version then state.outlook, outlook = nil, nil end

  local age_ms = outlook and math.abs(q.now - outlook.at)
  local is_due = is_wanted and (not outlook or age_ms >= outlook.kept_ms or q.called > 0
    or age_ms >= 250 and (math.abs(q.active - outlook.active) > 2 + outlook.active / 10
      or news and news.sessions > outlook.sessions / 8))
  if is_due or news and math.abs(q.now - state.flow_at) >= 30000 then learn_outlook(q, is_due) end
end
