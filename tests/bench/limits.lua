-- wrk script: reads quotas or takes holds, each time with a random key.
--   wrk -t1 -c16 -d5s -s limits.lua URL -- KEYS_FILE quota|holds SEED
-- A hold lasts a second, so that a team never has too many.
local hold = '{"request_id":"hold_%s_%d","model":"claude-opus-4-8","ttl_seconds":1,'
  .. '"amounts":{"saved_tokens":9000,"cost_usd":"0.1","requests":1}}'
local headers, sent, what, seed = {}, 0

function init(args)
  for key in io.lines(args[1]) do headers[#headers + 1] = { Authorization = "Bearer " .. key } end
  what, seed = args[2], args[3]
end

function request()
  sent = sent + 1
  local chosen = headers[math.random(#headers)]
  if what == "quota" then return wrk.format("GET", nil, chosen) end
  return wrk.format("POST", nil, chosen, hold:format(seed, sent))
end
