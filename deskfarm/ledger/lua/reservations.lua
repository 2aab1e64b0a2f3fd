-- A worker reserves queued episodes, to set them up ahead of need. An episode is reserved once for
-- each attempt, so no two workers prepare it. Any worker may still claim it.

local RESERVABLE = 256  -- How far into a queue a worker looks.

local function is_reserved_by(worker, entry)
  return entry and entry.reserved_by == worker
    and (entry.state == 'pending' or entry.state == 'offered')
end

local function queued_at(place)
  local id = redis.call('LINDEX', key(run, 'queue'), place)
  return id, read(run, id)
end

-- A free place after the reserved one at `low`, or nil if `high` is reserved too. Reservations fill
-- a queue from its head, and every worker asks at each beat, so this bisects rather than reads them
-- all. It may pass over an episode that was queued again, which is about to start anyway.
local function free_place(low, high)
  if select(2, queued_at(high)).reserved_by then return nil end
  while high - low > 1 do
    local middle = math.floor((low + high) / 2)
    if select(2, queued_at(middle)).reserved_by then low = middle else high = middle end
  end
  return high
end

function verbs.reserve()
  local reserved = {}
  if not known(run) or pause_of(run) then return reserved end
  local place, last = 0, math.min(redis.call('LLEN', key(run, 'queue')), RESERVABLE) - 1
  while place and place <= last and #reserved < args.count do
    local id, entry = queued_at(place)
    if entry.reserved_by then
      place = free_place(place, last)
    else
      entry.reserved_by, entry.reserved_at = args.worker, now
      write(run, id, entry)
      table.insert(reserved, {id = id, group = group_of(run, id),
        spec = redis.call('HGET', key(run, 'run'), 'spec')})
      place = place + 1
    end
  end
  return reserved
end

function verbs.reserved()
  local tickets = {}
  for _, ticket in ipairs(args.tickets) do
    if is_reserved_by(args.worker, read(split(ticket))) then table.insert(tickets, ticket) end
  end
  return tickets
end

-- Celery gives an offer to any worker. One that gets what another has lately reserved hands it
-- back, and is offered an episode of the same run that it has reserved itself.
function verbs.exchange()
  local given = read(run, id)
  if not given or given.state ~= 'offered' or not given.reserved_by
    or given.reserved_by == args.worker or now - given.reserved_at > args.patience then return end
  for _, wanted in ipairs(args.ids) do
    local entry = read(run, wanted)
    if is_reserved_by(args.worker, entry) then
      if entry.state == 'pending' then redis.call('LREM', key(run, 'queue'), 1, wanted) end
      entry.state, entry.reserved_by, given.state = 'offered', nil, 'pending'
      write(run, wanted, entry)
      hold(run, wanted, args.seconds)
      write(run, id, given)
      drop_lease(run, id)
      redis.call('LPUSH', key(run, 'queue'), id)
      wake()
      return wanted
    end
  end
end
