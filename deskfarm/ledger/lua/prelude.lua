-- Shared by every script. An episode moves
--
--     pending -> offered -> running -> sealed -> scored | failed
--
-- and back to pending when its lease ends early, or to cancelled from any state before sealed.

local ACTIVE, LEASES, RECENT, WAKE = 'df:active', 'df:leases', 'df:recent', 'df:wake'
local WORKERS, SLOTS = 'df:workers:' .. RELEASE, 'df:slots:' .. RELEASE
local PARTS = {'run', 'groups', 'episodes', 'queue', 'parked', 'held', 'feed'}
local DRIVE = 'df:machine:_google-drive'  -- A worker's lock, for as long as its turn lasts.

local clock = redis.call('TIME')
local now = tonumber(clock[1]) + tonumber(clock[2]) / 1e6

local function key(run, part)
  return 'df:' .. part .. ':' .. run
end

local function split(ticket)
  return string.match(ticket, '^([^/]+)/(.+)$')
end

local function read(run, id)
  local entry = redis.call('HGET', key(run, 'episodes'), id)
  return entry and cjson.decode(entry) or nil
end

local function write(run, id, entry)
  redis.call('HSET', key(run, 'episodes'), id, cjson.encode(entry))
end

local function group_of(run, id)
  return redis.call('HGET', key(run, 'groups'), string.match(id, '^(.+)%.%d+$'))
end

local function wake()
  redis.call('LPUSH', WAKE, 1)
  redis.call('LTRIM', WAKE, 0, 0)
end

local function hold(run, id, seconds)
  redis.call('SADD', key(run, 'held'), id)
  redis.call('ZADD', LEASES, now + seconds, run .. '/' .. id)
end

local function drop_lease(run, id)
  redis.call('SREM', key(run, 'held'), id)
  redis.call('ZREM', LEASES, run .. '/' .. id)
end

-- The episode's entry, if this attempt's lease on it is still good.
local function leased(run, id, attempt)
  local entry = read(run, id)
  if not entry or entry.state ~= 'running' or entry.attempt ~= attempt then return nil end
  return tonumber(redis.call('ZSCORE', LEASES, run .. '/' .. id)) > now and entry or nil
end

-- A job's budget has the cost of each of its runs, and outlasts them in Redis. A cost never falls.
local function book(job, run, cost)
  local budget, field = key(job, 'budget'), 'run:' .. run
  local more = cost - tonumber(redis.call('HGET', budget, field) or 0)
  if more <= 0 then return end
  redis.call('HSET', budget, field, cost)
  redis.call('HINCRBYFLOAT', budget, 'cost', more)
end

local function add_cost(run, dollars)
  if dollars <= 0 then return end
  local cost = redis.call('HINCRBYFLOAT', key(run, 'run'), 'cost', dollars)
  local job = redis.call('HGET', key(run, 'run'), 'job')
  if job then book(job, run, tonumber(cost)) end
end

-- An entry has the `cost` of its earlier attempts, and what the present one has `spent`.
local function cost_of(entry)
  return (entry.cost or 0) + (entry.spent or 0)
end

-- Bring the run's cost up to date with what the present attempt has spent. The figure can be stale.
local function charge(run, entry, spent)
  if spent <= (entry.spent or 0) then return end
  add_cost(run, spent - (entry.spent or 0))
  entry.spent = spent
end

-- The cap with the least room left, if the run has any: its job's, or its own.
local function nearest_cap(run)
  local job, cost, terms = unpack(redis.call('HMGET', key(run, 'run'), 'job', 'cost', 'terms'))
  local dollars = cjson.decode(terms).max_cost
  local own = dollars and {cost = tonumber(cost or 0), dollars = dollars}
  if not job then return own end
  local total, limit = unpack(redis.call('HMGET', key(job, 'budget'), 'cost', 'cap'))
  local shared = limit and {job = job, cost = tonumber(total or 0), dollars = tonumber(limit)}
  if not shared or (own and own.dollars - own.cost < shared.dollars - shared.cost) then return own end
  return shared
end

-- An episode waits in the `queue`, or is `parked` while another has its turn at Google Drive.
local function requeue(run, id, entry, list)
  write(run, id, {state = 'pending', attempts = entry.attempts, faults = entry.faults,
    losses = entry.losses, cost = cost_of(entry)})
  drop_lease(run, id)
  redis.call('LPUSH', key(run, list or 'queue'), id)
  wake()
end

-- A cancelled episode has no result: its entry in the feed carries its group instead.
local function finish(run, id, entry, result)
  local status, cost = result and result.status or 'cancelled', cost_of(entry)
  local position = redis.call('XADD', key(run, 'feed'), '*', 'id', id,
    'result', result and result.json or '', 'group', result and '' or group_of(run, id),
    'attempts', entry.attempts or 0, 'cost', cost,
    'error', not result and redis.call('HGET', key(run, 'run'), 'stopped') or '')
  local is_final = result and result.final or nil
  write(run, id, {state = status, position = position, cost = cost > 0 and cost or nil,
    final = is_final})
  drop_lease(run, id)
  redis.call('HINCRBY', key(run, 'run'), status, 1)
  if result and result.succeeded then redis.call('HINCRBY', key(run, 'run'), 'succeeded', 1) end
  if result and result.ungraded then redis.call('HINCRBY', key(run, 'run'), 'ungraded', 1) end
  for _, count in ipairs({'steps', 'slips'}) do
    local more = result and result[count] or 0
    if more > 0 then redis.call('HINCRBY', key(run, 'run'), count, more) end
  end
  if is_final then redis.call('HINCRBY', key(run, 'run'), 'final', 1) end
end

-- A large run is loaded in slices, and gets its terms with the last.
local function known(run)
  return redis.call('HEXISTS', key(run, 'run'), 'terms') == 1
end

local function is_finished(run)
  local total, open = unpack(redis.call('HMGET', key(run, 'run'), 'total', 'open'))
  return open ~= '1' and redis.call('XLEN', key(run, 'feed')) == tonumber(total)
end

local function pause_of(run)
  local cause, ends = unpack(redis.call('HMGET', key(run, 'run'), 'pause', 'pause_ends'))
  return cause and tonumber(ends) > now and cause or nil
end

-- Members are `name/slots`, scored by when they lapse. Each run's followers ask for the sum, so it
-- is kept until a worker joins or leaves.
local function live_slots()
  local has_changed = redis.call('ZREMRANGEBYSCORE', WORKERS, '-inf', now) > 0
  local slots = not has_changed and tonumber(redis.call('GET', SLOTS))
  if slots then return slots end
  slots = 0
  for _, worker in ipairs(redis.call('ZRANGE', WORKERS, 0, -1)) do
    slots = slots + tonumber(string.match(worker, '(%d+)$'))
  end
  redis.call('SET', SLOTS, slots, 'EX', 1)
  return slots
end

local args = cjson.decode(ARGV[1])
local run, id = args.run, args.id
if args.ticket then run, id = split(args.ticket) end

local verbs = {}
