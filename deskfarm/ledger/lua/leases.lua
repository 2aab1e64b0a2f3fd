-- What happens to one episode, between its offer and its result.

-- A farm calls several times a second, so a longer silence means that Redis itself was away.
-- Nobody could renew anything meanwhile, and that time counts against no lease.
local SEEN, ABSENCE_SECONDS = 'df:seen', 2
local seen = tonumber(redis.call('GET', SEEN) or 0)
if math.abs(now - seen) > 0.1 then redis.call('SET', SEEN, now) end
if seen > 0 and now - seen > ABSENCE_SECONDS then
  for _, ticket in ipairs(redis.call('ZRANGEBYSCORE', LEASES, seen, '+inf')) do
    redis.call('ZINCRBY', LEASES, now - seen, ticket)
  end
end

-- Gives each of the leases a new term. Redis is slow to print a number.
local function extend(tickets)
  local expiry, scored = string.format('%.6f', now + args.seconds), {}
  for n, ticket in ipairs(tickets) do scored[2 * n - 1], scored[2 * n] = expiry, ticket end
  for first = 1, #scored, 2000 do
    redis.call('ZADD', LEASES, 'XX', unpack(scored, first, math.min(first + 1999, #scored)))
  end
end

-- The episode's entry, if this attempt has sealed a result that is yet to be announced.
local function sealed(run, id, attempt)
  local entry = read(run, id)
  return entry and entry.state == 'sealed' and entry.attempt == attempt and entry or nil
end

function verbs.claim()
  local entry = read(run, id)
  if entry and entry.state == 'offered' then
    entry.state, entry.attempt = 'running', args.attempt
    entry.attempts = (entry.attempts or 0) + 1
    write(run, id, entry)
    hold(run, id, args.seconds)
  elseif not leased(run, id, args.attempt) then  -- The same attempt may ask twice.
    return nil
  end
  return {
    spec = redis.call('HGET', key(run, 'run'), 'spec'),
    group = group_of(run, id),
    attempts = entry.attempts,
    faults = entry.faults,
    losses = entry.losses,
    retry_cost = entry.cost,
  }
end

-- This runs at each beat for every episode, so it writes only what has changed.
local function record_heartbeat(run, id, entry, heartbeat, costs)
  local has_spent = entry.state == 'running' and heartbeat.cost > (entry.spent or 0)
  if has_spent then
    costs[run] = (costs[run] or 0) + heartbeat.cost - (entry.spent or 0)
    entry.spent = heartbeat.cost
  end
  if has_spent or entry.step ~= heartbeat.step or entry.waiting ~= heartbeat.waiting then
    entry.step, entry.waiting = heartbeat.step, heartbeat.waiting
    write(run, id, entry)
  end
end

function verbs.beat()
  local worker = args.worker .. '/' .. args.slots
  if args.draining then
    if redis.call('ZREM', WORKERS, worker) == 1 then redis.call('DEL', SLOTS) end
  elseif redis.call('ZADD', WORKERS, now + args.seconds, worker) == 1 then
    redis.call('DEL', SLOTS)
    wake()
  end
  local replies, costs, renewed = {}, {}, {}
  for _, lease in ipairs(args.leases) do
    local run, id = split(lease.ticket)
    local entry, expiry = read(run, id), tonumber(redis.call('ZSCORE', LEASES, lease.ticket) or 0)
    local state = entry and entry.attempt == lease.attempt and entry.state
    -- A sealed result is kept with its worker while that waits for the store.
    if state == 'sealed' or (state == 'running' and expiry > now) then
      record_heartbeat(run, id, entry, lease, costs)
      replies[lease.attempt] = (entry.watched or 0) > now and 'watched' or nil
      if entry.given_back and state == 'running' then replies[lease.attempt] = 'given_back' end
      if expiry - now < 0.9 * args.seconds then table.insert(renewed, lease.ticket) end
    else
      replies[lease.attempt] = 'revoked'
    end
  end
  extend(renewed)
  for run, cost in pairs(costs) do add_cost(run, cost) end
  return replies
end

-- Counts what the attempt has spent, and gives its nearest cap. False if its lease has ended.
function verbs.spend()
  local entry = leased(run, id, args.attempt)
  if not entry then return false end
  if args.cost > (entry.spent or 0) then
    charge(run, entry, args.cost)
    write(run, id, entry)
  end
  return nearest_cap(run)
end

-- The attempt never began, and does not count as one.
function verbs.park()
  local entry = leased(run, id, args.attempt)
  if not entry then return end
  entry.attempts = entry.attempts - 1
  requeue(run, id, entry, 'parked')
end

-- A run has stalled when outages have put its episodes back for long, and none has ended meanwhile.
local function note_outage()
  redis.call('HSETNX', key(run, 'run'), 'outage_began', now)
  if now - tonumber(redis.call('HGET', key(run, 'run'), 'outage_began')) >= args.stall_seconds then
    redis.call('HSET', key(run, 'run'), 'stalled', args.cause)
  end
  verbs.pause()
end

function verbs.release()
  local entry = leased(run, id, args.attempt)
  if not entry then return end
  entry.faults = (entry.faults or 0) + (args.fault and 1 or 0)
  entry.losses = (entry.losses or 0) + (args.loss and 1 or 0)
  charge(run, entry, args.cost)
  if args.cause then note_outage() end
  if args.unusable then redis.call('HSETNX', key(run, 'run'), 'unusable', args.unusable) end
  requeue(run, id, entry)
end

function verbs.seal()
  local entry = leased(run, id, args.attempt)
  if not entry then  -- The same attempt may ask twice.
    entry = sealed(run, id, args.attempt)
    return entry ~= nil and entry.result == args.result
  end
  entry.state, entry.result = 'sealed', args.result
  charge(run, entry, args.cost)
  write(run, id, entry)
  return true
end

function verbs.announce()
  local entry = sealed(run, id, args.attempt)
  if not entry then return false end
  finish(run, id, entry, args.result)
  redis.call('HDEL', key(run, 'run'), 'outage_began', 'stalled')
  wake()
  return true
end

function verbs.reap()
  local orphans = {}
  for _, ticket in ipairs(redis.call('ZRANGEBYSCORE', LEASES, '-inf', now, 'LIMIT', 0, 1000)) do
    local run, id = split(ticket)
    local entry = read(run, id)
    if entry.state == 'running' then
      entry.losses = (entry.losses or 0) + 1
      redis.call('INCR', 'df:lost')
      if entry.losses >= args.max_losses then entry.state = 'sealed' end
    end
    if entry.state == 'sealed' then
      write(run, id, entry)
      hold(run, id, args.seconds)
      table.insert(orphans, {run = run, id = id, group = group_of(run, id),
        attempt = entry.attempt, attempts = entry.attempts, result = entry.result,
        cost = cost_of(entry)})
    else
      requeue(run, id, entry)
    end
  end
  return orphans
end
