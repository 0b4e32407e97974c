-- Notes that the API is serving, or only reads that note.
--   KEYS[1]: the heartbeat; ARGV[1]: '1' to beat
--   reply:   {the last beat, since when there has been no gap}

local stored = redis.call('HMGET', KEYS[1], 'beat_at', 'up_since')
local beat_at, up_since = tonumber(stored[1]) or 0, tonumber(stored[2]) or 0
if ARGV[1] == '1' then
  local now = math.floor(clock_us() / 1000)
  if now - beat_at > HEARTBEAT_GAP_MS then up_since = now end
  beat_at = now
  redis.call('HSET', KEYS[1], 'beat_at', beat_at, 'up_since', up_since)
end
return {beat_at, up_since}
