-- One team's holds. ARGV[1] names a function below, and the rest are its arguments.
--
-- A released hold is remembered with the commit from which Postgres accounts for it. A caller whose
-- snapshot is older than that commit still counts it, so nobody misses both a hold and its row.

local holds = KEYS[1]     -- hash: request id -> hold
local expiries = KEYS[2]  -- sorted set: request ids by the time they expire
local released = KEYS[3]  -- sorted set: the latest released holds, by commit
local sums = KEYS[4]      -- hash: the team or a member, in a meter and models -> units held
-- swept: no live hold has a row up to this commit. forgotten: `released` is complete past this
-- commit. serial: counts the holds granted.
local marks = KEYS[5]

local REMEMBERED_RELEASES = 2000
-- Redis serves nobody else while a script runs.
local RELEASES_PER_CALL = 500

local function mark(name)
  return tonumber(redis.call('HGET', marks, name)) or 0
end

local function find(id)
  local packed = redis.call('HGET', holds, id)
  return packed and cjson.decode(packed)
end

-- Units stay strings wherever they are stored: Lua would print a large number rounded.
local function count(hold, sign)
  for name, units in pairs(hold.amounts) do
    if units ~= '0' and redis.call('HINCRBY', sums, name, sign .. units) == 0 then
      redis.call('HDEL', sums, name)
    end
  end
end

local function release(id, commit)
  local hold = find(id)
  if not hold then return false end
  redis.call('ZREM', expiries, id)
  count(hold, '-')
  redis.call('HDEL', holds, id)
  redis.call('ZADD', released, commit, cjson.encode(hold))
  return true
end

local function forget_old_releases()
  local last = -REMEMBERED_RELEASES - 1
  local commit = redis.call('ZRANGE', released, last, last, 'WITHSCORES')[2]
  if commit then
    redis.call('ZREMRANGEBYRANK', released, 0, last)
    if tonumber(commit) > mark('forgotten') then redis.call('HSET', marks, 'forgotten', commit) end
  end
  local lifetime = redis.call('PTTL', marks)
  if lifetime > 0 then redis.call('PEXPIRE', released, lifetime) end
end

-- What other requests hold in each of the asker's sums, as its snapshot must see it.
local function held_by_others(asked, own, now)
  local held = {}
  for name in pairs(asked.amounts) do
    held[name] = (tonumber(redis.call('HGET', sums, name)) or 0) - tonumber(own[name] or 0)
  end
  local counted = {[asked.id] = true}
  for _, packed in ipairs(redis.call('ZRANGEBYSCORE', released, '(' .. asked.commit, '+inf')) do
    local hold = cjson.decode(packed)
    if tonumber(hold.expires) > now and not counted[hold.id] and not find(hold.id) then
      counted[hold.id] = true
      for name, units in pairs(hold.amounts) do
        if held[name] then held[name] = held[name] + tonumber(units) end
      end
    end
  end
  return held
end

-- The places in `rooms` of the limits that refuse. None refuses what the request holds already.
local function without_room(asked, earlier, now, rooms)
  local own = earlier and earlier.amounts or {}
  local held, places = held_by_others(asked, own, now), {}
  for place, limit in ipairs(rooms) do
    local name, room = limit[1], tonumber(limit[2])
    local is_more = not own[name] or tonumber(asked.amounts[name]) > tonumber(own[name])
    if is_more and held[name] > room then places[#places + 1] = place end
  end
  return places
end

local function grant(asked, earlier, lifetime_seconds)
  if redis.call('HLEN', holds) == 0 or tonumber(asked.commit) < mark('swept') then
    redis.call('HSET', marks, 'swept', asked.commit)
  end
  if earlier then count(earlier, '-') end
  count(asked, '')
  asked.serial = redis.call('HINCRBY', marks, 'serial', 1)
  redis.call('HSET', holds, asked.id, cjson.encode(asked))
  redis.call('ZADD', expiries, asked.expires, asked.id)
  for _, key in ipairs(KEYS) do redis.call('EXPIRE', key, lifetime_seconds) end
end

local function is_for_nothing(asked)
  for _, units in pairs(asked.amounts) do
    if units ~= '0' then return false end
  end
  return true
end

-- A batch is held before it has an id. Its hold takes that id without letting go of its amounts.
local function take_over(asked)
  local hold = find(asked.replaces)
  if not hold or hold.member ~= asked.member or find(asked.id) then return end
  redis.call('HDEL', holds, hold.id)
  redis.call('ZREM', expiries, hold.id)
  hold.id = asked.id
  redis.call('HSET', holds, hold.id, cjson.encode(hold))
  redis.call('ZADD', expiries, hold.expires, hold.id)
end

local function judge(asked, now, rooms, max_holds, lifetime_seconds)
  if tonumber(asked.commit) < mark('forgotten') then return 'stale' end
  if asked.replaces then take_over(asked) end
  local earlier = find(asked.id)
  if earlier and earlier.member ~= asked.member then return 'other_member' end
  local places = without_room(asked, earlier, tonumber(now), cjson.decode(rooms))
  if #places > 0 then return 'no_room', places end
  -- Such a hold only asks whether a limit is reached. If kept, it would grant its own repeats.
  if not earlier and is_for_nothing(asked) then return 'granted' end
  if not earlier and redis.call('HLEN', holds) >= tonumber(max_holds) then return 'full' end
  grant(asked, earlier, lifetime_seconds)
  return 'granted'
end

-- A call that answers 'again' has done a share of its releases, and must be repeated.
local calls = {}

-- Each hard limit gives the name of a sum and its room: the most that others may hold in it.
function calls.take()
  local asked, now = cjson.decode(ARGV[2]), ARGV[3]
  local expired = redis.call('ZRANGEBYSCORE', expiries, '-inf', now, 'LIMIT', 0, RELEASES_PER_CALL)
  for _, id in ipairs(expired) do
    -- An evicted key can leave an expiry with no hold.
    if not release(id, asked.commit) then redis.call('ZREM', expiries, id) end
  end
  forget_old_releases()
  if #expired == RELEASES_PER_CALL then return 'again' end
  local outcome, places = judge(asked, unpack(ARGV, 3))
  return {outcome, mark('swept'), redis.call('HLEN', holds), places or {}}
end

-- As one string, which the caller parses far quicker than a long reply. Ids have no whitespace.
function calls.list()
  return {mark('serial'), table.concat(redis.call('HKEYS', holds), ' ')}
end

-- Rows up to the commit `upto` were searched: either all those past the commit `since`, or those
-- of the holds listed at `serial`. `arrivals` maps the request ids found to their commits.
function calls.sweep()
  local search = cjson.decode(ARGV[2])
  local releases = 0
  for id, commit in pairs(search.arrivals) do
    if release(id, commit) then releases = releases + 1 end
    if releases == RELEASES_PER_CALL then break end
  end
  forget_old_releases()
  if releases == RELEASES_PER_CALL then return 'again' end
  local upto = search.upto
  if search.since then
    if search.since > mark('swept') then return end
  elseif search.serial ~= mark('serial') then
    for _, packed in ipairs(redis.call('HVALS', holds)) do
      local hold = cjson.decode(packed)
      if hold.serial > search.serial then upto = math.min(upto, tonumber(hold.commit)) end
    end
  end
  if upto > mark('swept') and redis.call('EXISTS', marks) == 1 then
    redis.call('HSET', marks, 'swept', upto)
  end
end

return calls[ARGV[1]]()
