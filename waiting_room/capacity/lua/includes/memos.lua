-- Things to remember for at least ten minutes. Two generations spare each entry an expiry.
local MEMO_MS = 600000

local function recall(name)
  return redis.call('HGET', MEMOS, name) or redis.call('HGET', OLD_MEMOS, name)
end

local function remember(q, name, value)
  local is_new_generation = q.now >= (q.state.memos_since or 0) + MEMO_MS
  if is_new_generation then
    redis.call('UNLINK', OLD_MEMOS)
    if redis.call('EXISTS', MEMOS) == 1 then redis.call('RENAME', MEMOS, OLD_MEMOS) end
    q.state.memos_since, q.changed = q.now, true
  end
  redis.call('HSET', MEMOS, name, value)
  if is_new_generation then redis.call('PEXPIRE', MEMOS, 2 * MEMO_MS) end
end
