-- What the scheduler does to runs.

local function unfinish(id, entry)
  redis.call('XDEL', key(run, 'feed'), entry.position)
  redis.call('HINCRBY', key(run, 'run'), entry.state, -1)
end

-- Adds to an entry, and to its run, whatever more the store says that the episode has cost.
local function recount(entry, stored)
  local more = stored - cost_of(entry)
  if more <= 0 then return entry end
  add_cost(run, more)
  -- Its worker stores a cost before it tells the ledger, and that report must not count again.
  local part = entry.state == 'running' and 'spent' or 'cost'
  entry[part] = (entry[part] or 0) + more
  return entry
end

local function waiting(run)
  return redis.call('LLEN', key(run, 'queue')), redis.call('LLEN', key(run, 'parked'))
end

local function is_drive_free()
  return redis.call('EXISTS', DRIVE) == 0
end

-- One slice of a run. Entering it again changes nothing, so callers may race or repeat.
local function enter()
  local set = args.reopen and 'HSET' or 'HSETNX'  -- A run that is resumed may have more samples.
  for name, group in pairs(args.groups) do redis.call(set, key(run, 'groups'), name, group) end
  for _, id in ipairs(args.ids) do
    local entry, result = read(run, id), args.stage and redis.call('HGET', args.stage, id)
    local is_unscored = entry and (entry.state == 'failed' or entry.state == 'cancelled')
    local fresh, stored = {state = 'pending'}, args.costs and args.costs[id] or 0
    if is_unscored and args.reopen and not entry.final then
      unfinish(id, entry)
      fresh.cost, entry = entry.cost, nil
    end
    if entry then
      -- Under way or scored: the ledger knows better than the caller's reading of the store.
    elseif result then
      result = cjson.decode(result)
      finish(run, id, recount(fresh, math.max(stored, result.cost)), result)
    elseif args.stopped then
      finish(run, id, recount(fresh, stored))
    else
      write(run, id, recount(fresh, stored))
      redis.call('RPUSH', key(run, 'queue'), id)
    end
  end
  redis.call('HSET', key(run, 'run'), 'total', redis.call('HLEN', key(run, 'episodes')))
end

local function activate()
  for _, part in ipairs(PARTS) do redis.call('PERSIST', key(run, part)) end
  redis.call('HSET', key(run, 'run'), 'spec', args.spec, 'terms', args.terms,
    'open', args.open and 1 or 0, 'served', now)
  redis.call('HDEL', key(run, 'run'), 'pause')
  if args.reopen then
    redis.call('HDEL', key(run, 'run'), 'stopped', 'unusable', 'stalled', 'outage_began')
  end
  redis.call('SADD', ACTIVE, run)
  wake()
end

function verbs.load()
  -- A Redis that has lost its last writes may still hold a deleted run of the same name.
  local created = redis.call('HGET', key(run, 'run'), 'created')
  if args.reopen and created and created ~= args.created then verbs.forget() end
  if known(run) and not args.reopen then return 'known' end
  redis.call('DEL', key(run, 'absence'))
  if redis.call('HLEN', args.stage) < args.staged
    or redis.call('HLEN', key(run, 'episodes')) < args.entered then return 'wiped' end
  redis.call('HSET', key(run, 'run'), 'created', args.created)
  if args.job then redis.call('HSET', key(run, 'run'), 'job', args.job) end
  if args.why then redis.call('HSET', key(run, 'run'), 'stopped', args.why) end
  enter()
  -- What a known run has reopened must be played even if the caller dies before its last slice.
  if args.last or known(run) then activate() end
end

function verbs.absence()
  if known(run) then return nil end
  redis.call('SET', key(run, 'absence'), args.fresh, 'NX', 'EX', args.keep)
  return redis.call('GET', key(run, 'absence'))
end

function verbs.recount()
  for id, stored in pairs(args.costs) do
    local entry = read(run, id)
    if entry then write(run, id, recount(entry, stored)) end
  end
end

-- Sets a job's cap. What its runs have cost is only known once `costs` have been given.
function verbs.budget()
  local budget = key(args.job, 'budget')
  redis.call('HDEL', budget, 'cap')
  if args.cap then redis.call('HSET', budget, 'cap', args.cap) end
  if args.costs then
    for run, cost in pairs(args.costs) do book(args.job, run, cost) end
    redis.call('HSET', budget, 'whole', 1)
  end
  return redis.call('HEXISTS', budget, 'whole') == 1
end

function verbs.add()
  if redis.call('HGET', key(run, 'run'), 'open') ~= '1' then return false end
  enter()
  wake()
  return true
end

function verbs.retry()
  if redis.call('HGET', key(run, 'run'), 'open') ~= '1' then return false end
  local entry = read(run, id)
  if entry and entry.state == 'failed' and not entry.final then
    unfinish(id, entry)
    requeue(run, id, recount({attempts = args.attempts, cost = entry.cost}, args.cost))
  end
  return true
end

function verbs.close()
  if redis.call('EXISTS', key(run, 'run')) == 0 then return end
  redis.call('HSET', key(run, 'run'), 'open', 0)
  wake()
end

-- True once nothing is queued. Until then the run is paused, so that nothing more of it starts.
function verbs.cancel()
  if args.why and known(run) then redis.call('HSET', key(run, 'run'), 'stopped', args.why) end
  local list = key(run, redis.call('EXISTS', key(run, 'parked')) == 1 and 'parked' or 'queue')
  local pending = redis.call('LRANGE', list, 0, args.count - 1)
  redis.call('LTRIM', list, args.count, -1)
  for _, ids in ipairs({redis.call('SMEMBERS', key(run, 'held')), pending}) do
    for _, id in ipairs(ids) do
      local entry = read(run, id)
      if entry.state ~= 'sealed' then finish(run, id, entry) end
    end
  end
  verbs.close()
  if redis.call('EXISTS', key(run, 'queue'), key(run, 'parked')) > 0 then
    verbs.pause()
    return false
  end
  redis.call('HDEL', key(run, 'run'), 'pause')
  return true
end

function verbs.pause()
  if redis.call('SISMEMBER', ACTIVE, run) == 0 then return end
  redis.call('HSET', key(run, 'run'), 'pause', args.cause, 'pause_ends', now + args.seconds)
end

function verbs.retire()
  if redis.call('EXISTS', key(run, 'run')) == 1 and not is_finished(run) then return false end
  redis.call('SREM', ACTIVE, run)
  for _, part in ipairs(PARTS) do redis.call('EXPIRE', key(run, part), args.keep) end
  return true
end

function verbs.progress()
  if not known(run) then return nil end
  local queued, parked = waiting(run)
  local progress = {
    pending = queued + parked,
    running = redis.call('SCARD', key(run, 'held')),
    finished = is_finished(run),
    paused = pause_of(run),
    stopped = redis.call('HGET', key(run, 'run'), 'stopped') or nil,
    slots = live_slots(),
  }
  if parked > 0 and queued + progress.running == 0 and not is_drive_free() then
    progress.paused = progress.paused or "an episode of another run has its turn at Google Drive"
  end
  local counts = {'total', 'scored', 'succeeded', 'ungraded', 'failed', 'final', 'cancelled', 'cost'}
  for _, count in ipairs(counts) do
    progress[count] = tonumber(redis.call('HGET', key(run, 'run'), count) or 0)
  end
  for _, id in ipairs(redis.call('SRANDMEMBER', key(run, 'held'), args.shown)) do
    local entry = read(run, id)
    progress.episodes = progress.episodes or {}
    table.insert(progress.episodes, {id = id, step = entry.step, waiting = entry.waiting})
  end
  return progress
end

function verbs.demand()
  local demands = {}
  for _, run in ipairs(redis.call('SMEMBERS', ACTIVE)) do
    local terms, served, unusable, stalled = unpack(
      redis.call('HMGET', key(run, 'run'), 'terms', 'served', 'unusable', 'stalled'))
    local demand, queued, parked = cjson.decode(terms), waiting(run)
    demand.run = run
    demand.pending = queued + (parked > 0 and is_drive_free() and 1 or 0)
    demand.held = redis.call('SCARD', key(run, 'held'))
    demand.waited = now - tonumber(served)
    demand.cap, demand.unusable, demand.stalled = nearest_cap(run), unusable or nil, stalled or nil
    demand.paused = pause_of(run) ~= nil
    demand.finished = is_finished(run)
    table.insert(demands, demand)
  end
  return {slots = live_slots(), runs = #demands > 0 and demands or nil}
end

function verbs.offer()
  local terms, tickets = redis.call('HGET', key(run, 'run'), 'terms'), {}
  if not terms then return tickets end
  local room = (cjson.decode(terms).concurrency or math.huge) - redis.call('SCARD', key(run, 'held'))
  local has_turn = redis.call('EXISTS', key(run, 'parked')) == 1 and is_drive_free()
  for n = 1, math.min(args.count, room) do
    -- Episodes are parked on the left, so the one on the right has waited longest.
    local id = n == 1 and has_turn and redis.call('RPOP', key(run, 'parked'))
      or redis.call('LPOP', key(run, 'queue'))
    if not id then break end
    local entry = read(run, id)
    entry.state = 'offered'
    write(run, id, entry)
    hold(run, id, args.seconds)
    table.insert(tickets, run .. '/' .. id)
  end
  if #tickets > 0 then
    redis.call('HSET', key(run, 'run'), 'served', now)
    redis.call('ZADD', RECENT, now, run)
    redis.call('ZREMRANGEBYRANK', RECENT, 0, -1000)
  end
  return tickets
end

function verbs.recent()
  local owners = {}
  for _, run in ipairs(redis.call('ZREVRANGE', RECENT, 0, args.count - 1)) do
    local terms = redis.call('HGET', key(run, 'run'), 'terms')
    if terms then owners[run] = cjson.decode(terms).owner end
  end
  return owners
end

function verbs.forget()
  for _, id in ipairs(redis.call('SMEMBERS', key(run, 'held'))) do drop_lease(run, id) end
  for _, part in ipairs(PARTS) do redis.call('UNLINK', key(run, part)) end
  redis.call('DEL', key(run, 'absence'))
  redis.call('SREM', ACTIVE, run)
end
