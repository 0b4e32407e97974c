-- The opening, which reveals the draw's seed. Both are recorded when they happen, and are final.
-- @include queue

local function reveal_draw(q)
  local draw = q.state.draw
  if draw and not draw.revealed then
    draw.revealed = true
    record_levers(q, 'queue.draw_revealed')
  end
end

-- Waits count from the opening that took place, whatever the settings say of it later.
local function open_queue(q, opened_at)
  q.state.opened_for, q.state.opened_at = q.rules.opens_at, opened_at
  reveal_draw(q)
  record_levers(q, 'queue.opened')
end

local function follow_opening(q)
  local state, draw, opens_at = q.state, q.state.draw, q.rules.opens_at
  if not before_opening(q) then
    if opens_at and opens_at ~= state.opened_for then open_queue(q, opening_ms(q)) end
    reveal_draw(q)
  elseif draw and not draw.revealed and draw.version ~= state.version then
    -- History learns under which settings the seed was still secret, and until when.
    draw.version, draw.opens_at = state.version, opens_at
    record_levers(q, 'queue.draw_scheduled')
  end
end

-- For a restore, which may have lost the record of a reveal. The seed is still secret only if the
-- opening that was last known has not come, and no settings lay between those and `version`.
local function reveal_draw_if_in_doubt(q, version)
  local state, draw = q.state, q.state.draw
  if not draw or draw.revealed then return end
  local known = state.version > 0 and {version = state.version, opens_at = q.rules.opens_at} or draw
  if not known.version then return end
  if known.opens_at and known.opens_at <= q.now then
    state.opened_at = math.max(state.opened_at or 0, known.opens_at)
    reveal_draw(q)
  elseif version > known.version + 1 then
    reveal_draw(q)
  end
end
