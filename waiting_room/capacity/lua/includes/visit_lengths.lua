-- How long visits last, from the sessions that have ended and the ages of those that have not.
--
-- Early in a sale only short visits have ended, so their mean says little. A life table gives the
-- chance of ending at each age that sessions have reached. For the ages beyond, a range of usual
-- distributions is weighed by how well each explains the table and agrees with the guess.
-- @include flow

-- `ended` and `outlived` hold weights by bin. `guess` has `seconds`, and `doubt` as the deviation
-- of their logarithm. The search centres on `near_seconds`. Returns the share of visits that last
-- a given time, as a function; their mean; and the doubt that is left.
local function fit_visit_lengths(ended, outlived, guess, near_seconds, window_seconds)
  -- All is inside one function, since every script pays for each that it defines.
  local exp, log, min, max = math.exp, math.log, math.min, math.max
  -- No real crowd follows a formula, so a larger one must not make us surer of it.
  local MAX_EVIDENCE = 60
  -- In each bin, the formula counts for this many sessions beside the real ones.
  local FORMULA_WEIGHT = 4
  -- Of the part of the mean that rests on formulas, since the crowd may follow none of them.
  local FORMULA_DOUBT = 0.27
  local STAY_TO_THE_END, LEAST_HAZARD, REACH = 0.03, 0.001, 10

  local function log_normal(sigma)
    return function(x)
      local z = max(-8, min(8, x / sigma))
      return 1 / (1 + exp(1.5976 * z + 0.0706 * z ^ 3))
    end
  end
  local usual = log_normal(0.45)
  local function memoryless(x) return exp(-0.693 * exp(x)) end
  local function with_bounces(x) return 0.8 * usual(x - 0.15) + 0.2 * memoryless(x + 2.2) end
  -- Each takes the logarithm of the time over the median, and has a weight beforehand.
  local shapes = {
    {log_normal(0.2), 3}, {usual, 4}, {log_normal(0.85), 1.5}, {memoryless, 0.7}, {with_bounces, 1},
  }

  local centre = math.floor(log(near_seconds) * BINS_PER_E)
  local first = centre - 2 * REACH
  local last = min(centre + 4 * REACH, math.ceil(log(window_seconds) * BINS_PER_E))
  local bins = last - first + 1
  local ends, stays, half_width, sessions = {}, {}, {}, 0
  for i = 1, bins do
    ends[i], stays[i] = 0, 0
    local from = i > 1 and exp((first + i - 2) / BINS_PER_E) or 0
    half_width[i] = (min(window_seconds, exp((first + i - 1) / BINS_PER_E)) - from) / 2
  end
  for bin, weight in pairs(ended) do
    local i = max(1, bin - first + 1)
    if i <= bins then ends[i] = ends[i] + weight else stays[bins] = stays[bins] + weight end
  end
  for bin, weight in pairs(outlived) do
    local i = min(bins, bin - first + 1)
    if i >= 1 then stays[i] = stays[i] + weight end
  end
  -- The chance of outliving bin i is seen[i] + trust[i] * the formula's.
  local seen, trust = {}, {}
  for i = bins, 1, -1 do
    stays[i] = stays[i] + sessions
    sessions = stays[i] + ends[i]
    seen[i] = stays[i] / (sessions + FORMULA_WEIGHT)
    trust[i] = FORMULA_WEIGHT / (sessions + FORMULA_WEIGHT)
  end

  local function chance_to_outlive(shape, offset)
    local before = STAY_TO_THE_END + (1 - STAY_TO_THE_END) * shape((offset - 1) / BINS_PER_E)
    local after = STAY_TO_THE_END + (1 - STAY_TO_THE_END) * shape(offset / BINS_PER_E)
    return min(1 - LEAST_HAZARD, after / before)
  end

  local candidates, best = {}, -math.huge
  local evidence = min(1, MAX_EVIDENCE / max(1, sessions))
  for number, shape in ipairs(shapes) do
    local chance, log_stay, log_end = {}, {}, {}
    for k = 1, bins + 2 * REACH do
      chance[k] = chance_to_outlive(shape[1], k - 1 - 3 * REACH)
      log_stay[k], log_end[k] = log(chance[k]), log(1 - chance[k])
    end
    for shift = 0, 2 * REACH do
      local fit, alive, mean, blended_alive, blended_mean = 0, 1, 0, 1, 0
      for i = 1, bins do
        local k = i + shift
        local stay = chance[k]
        local blended = seen[i] + trust[i] * stay
        fit = fit + ends[i] * log_end[k] + stays[i] * log_stay[k]
        mean = mean + alive * (1 + stay) * half_width[i]
        blended_mean = blended_mean + blended_alive * (1 + blended) * half_width[i]
        alive, blended_alive = alive * stay, blended_alive * blended
      end
      -- The window cuts all long medians to one mean, which must not count once for each of them.
      local median = centre + REACH - shift
      local off = max(log(mean), median / BINS_PER_E) - log(guess.seconds)
      -- The tails are heavy, so that sessions soon overrule a wrong guess.
      local score = fit * evidence - 6 * log(1 + (off / guess.doubt) ^ 2 / 11)
      candidates[#candidates + 1] = {number, median, log(blended_mean), score}
      best = max(best, score)
    end
  end

  local weights, medians, total, sum, squares = {}, {}, 0, 0, 0
  for _, candidate in ipairs(candidates) do
    local number, median, log_mean, score = unpack(candidate)
    local weight = shapes[number][2] * exp(score - best)
    weights[number] = (weights[number] or 0) + weight
    medians[number] = (medians[number] or 0) + weight * median
    total, sum, squares = total + weight, sum + weight * log_mean, squares + weight * log_mean ^ 2
  end

  -- One curve for each shape: a mix of all candidates would be wider than any one sale is.
  local lasting, mean, guessed = {[0] = 1}, 0, 0
  for i = 1, bins do lasting[i] = 0 end
  for number, weight in ipairs(weights) do
    local alive = weight / total
    for i = 1, alive > 1e-4 and bins or 0 do
      local offset = first + i - 1 - medians[number] / weight
      alive = alive * (seen[i] + trust[i] * chance_to_outlive(shapes[number][1], offset))
      lasting[i] = lasting[i] + alive
    end
  end
  for i = 1, bins do
    local part = (lasting[i - 1] + lasting[i]) * half_width[i]
    mean, guessed = mean + part, guessed + part * trust[i]
  end
  local variance = max(0, squares / total - (sum / total) ^ 2) + (FORMULA_DOUBT * guessed / mean) ^ 2

  local function share_lasting(seconds)
    local at = seconds < 2 * half_width[1] and seconds / (2 * half_width[1])
      or log(seconds) * BINS_PER_E - first + 1
    if at >= bins then return lasting[bins] end
    local part = at % 1
    return lasting[at - part] * (1 - part) + lasting[at - part + 1] * part
  end
  return share_lasting, mean, math.sqrt(variance)
end
