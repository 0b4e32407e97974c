-- Shares the service's time (see clock.py), and notes that the API is serving.
--   KEYS[1]: the heartbeat
--   args:    serving; steady_us, host_offset and origin, once the caller knows the time; setting, to
--            store in place of the one that is `replaced`, with set_at and set_host_offset
--   reply:   {Valkey's time, setting, last_us, host_offset, the last beat, since when there has
--            been no gap}

local stored = redis.call('HMGET', KEYS[1], 'setting', 'last_us', 'host_offset', 'beat_at', 'up_since')
local setting, last_us, host_offset = stored[1] or '', tonumber(stored[2]), tonumber(stored[3])
local beat_at, up_since = tonumber(stored[4]) or 0, tonumber(stored[5]) or 0
local time = redis.call('TIME')
local valkey_us = time[1] * 1000000 + time[2]

local function origin_of(text) return tonumber(string.match(text, '%d+')) end

if args.setting and args.replaced == setting then
  if origin_of(args.setting) ~= origin_of(setting) then
    last_us, host_offset = args.set_at, args.set_host_offset
  end
  setting = args.setting
  redis.call('HSET', KEYS[1], 'setting', setting, 'last_us', last_us, 'host_offset', host_offset)
end
if args.origin and args.origin == origin_of(setting) then
  if args.steady_us > last_us then
    last_us, host_offset = args.steady_us, args.host_offset
    redis.call('HSET', KEYS[1], 'last_us', last_us, 'host_offset', host_offset)
  end
  if args.serving then
    local now = math.floor(last_us / 1000)
    if math.abs(now - beat_at) > HEARTBEAT_GAP_MS then up_since = now end
    beat_at = now
    redis.call('HSET', KEYS[1], 'beat_at', beat_at, 'up_since', up_since)
  end
end
return {valkey_us, setting, last_us or 0, host_offset or 0, beat_at, up_since}
