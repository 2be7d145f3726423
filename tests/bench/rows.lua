-- wrk script: posts request rows with fresh random ids.
--   wrk -t1 -c64 -d10s -s rows.lua http://127.0.0.1:8080/v1/events -- KEYS_FILE ROWS_PER_REQUEST SEED [MIX]
-- MIX: "repeat=0.05" resends that share of rows; "loop=N" replays the first N requests for ever;
-- "close=1" opens a new connection for each request; "unpriced=1" names models with no price;
-- "tags=1" adds a tier and three tags. A key works in three of its team's repositories.
local models = { "claude-sonnet-4-6", "claude-opus-4-8", "gpt-5", "claude-haiku-4-5" }
local template = '{"request_id":"req_%08x%08x%08x%08x","ts":"%s","conv_id":"c%d","model":"%s",'
  .. '"counterfactual_input_tokens":%d,"billed_input_tokens":%d,"billed_output_tokens":200,'
  .. '"billed_cache_read_tokens":5000,"billed_cache_write_tokens":100,"fail_open":false%s}'
local tagged = ',"tier":"batch","tags":{"repo":"repo-%d","env":"%s","version":"1.4.2"}'
local random, keys, size = math.random, {}, 1
local seed, mix, sent, history = 0, {}, 0, {}

function init(args)
  for key in io.lines(args[1]) do keys[#keys + 1] = key end
  size = tonumber(args[2])
  seed = tonumber(args[3])
  math.randomseed(seed)
  for name, value in (args[4] or ""):gmatch("(%a+)=([%d.]+)") do mix[name] = tonumber(value) end
  if mix.unpriced then models = { "unlisted-model-1", "unlisted-model-2", "new-3", "unlisted-model-4" } end
end

function request()
  if mix.loop and sent % mix.loop == 0 then math.randomseed(seed) end
  sent = sent + 1
  local now, rows = os.date("!%Y-%m-%dT%H:%M:%SZ"), {}
  local key_number = random(#keys)
  local key, extras = keys[key_number], { "" }
  for i = 1, mix.tags and 6 or 0 do
    extras[i] = tagged:format(key_number % 7 + i % 3, i % 2 == 0 and "ci" or "dev")
  end
  for i = 1, size do
    rows[i] = template:format(random(2 ^ 31), random(2 ^ 31), random(2 ^ 31), random(2 ^ 31), now,
      random(1000), models[random(#models)], random(9000, 20000), random(3000), extras[random(#extras)])
  end
  if mix["repeat"] then
    local earlier = history[key] or {}
    for i = 1, size do
      if earlier[i] and random() < mix["repeat"] then rows[i] = earlier[i] end
    end
    history[key] = rows
  end
  local headers = { ["Content-Type"] = "application/json", Authorization = "Bearer " .. key }
  if mix.close then headers.Connection = "close" end
  return wrk.format("POST", nil, headers, size == 1 and rows[1] or "[" .. table.concat(rows, ",") .. "]")
end
