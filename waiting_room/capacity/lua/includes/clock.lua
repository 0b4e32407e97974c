-- The one clock of every script. Tests load another in its place.
local function clock_us()
  local time = redis.call('TIME')
  return time[1] * 1000000 + time[2]
end

-- With no heartbeat for this long, the service counts as down.
local HEARTBEAT_GAP_MS = 3000

local function run_id()
  return string.match(redis.call('INFO', 'server'), 'run_id:(%x+)')
end
