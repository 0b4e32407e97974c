-- Spends a way-back code.
--   the last key: the ticket's codes
--   ARGV[2]:      the code's digest
--   reply:        1 if it was still good, else 0

local codes = KEYS[#KEYS]
local deadline_us = redis.call('ZSCORE', codes, ARGV[2])
redis.call('ZREM', codes, ARGV[2])
return (deadline_us and tonumber(deadline_us) > clock_us()) and 1 or 0
