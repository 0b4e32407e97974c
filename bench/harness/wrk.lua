-- Sends one request over and over, with each token in turn, and counts replies by status.
--   arguments: method, expected status, a file with one token on each line

local threads, requests, sent, expected = {}, {}, 0, nil
right, wrong = 0, 0  -- global, so that `done` can read each thread's

function setup(thread)
  threads[#threads + 1] = thread
end

function init(arguments)
  expected = tonumber(arguments[2])
  for token in io.lines(arguments[3]) do
    requests[#requests + 1] = wrk.format(arguments[1], nil, {Authorization = 'Bearer ' .. token})
  end
end

function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end

function response(status)
  if status == expected then right = right + 1 else wrong = wrong + 1 end
end

function done(summary)
  local errors = summary.errors
  local lost = errors.connect + errors.read + errors.write
  print(threads[1]:get('right') .. ' ' .. threads[1]:get('wrong') + lost)
end
