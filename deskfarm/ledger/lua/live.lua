-- What passes between people and running episodes: approval requests, and live steps.

local function running(run, id)
  local entry = read(run, id)
  return entry and leased(run, id, entry.attempt)
end

function verbs.request_approval()
  local entry = leased(run, id, args.attempt)
  if not entry or (entry.ask and entry.ask.id == args.request.id) then return end
  entry.ask = args.request
  write(run, id, entry)
end

function verbs.approval_requests()
  local open = {}
  for _, run in ipairs(run and {run} or redis.call('SMEMBERS', ACTIVE)) do
    for _, id in ipairs(redis.call('SMEMBERS', key(run, 'held'))) do
      local entry = running(run, id)
      if entry and entry.ask and not entry.ask.decision then table.insert(open, entry.ask.json) end
    end
  end
  return open
end

-- The first decision is final. With no decision to give, this only reads.
function verbs.decide()
  local entry = running(run, id)
  if not entry or not entry.ask or entry.ask.id ~= args.request_id then return nil end
  if args.decision and not entry.ask.decision then
    entry.ask = {id = args.request_id, decision = args.decision}
    write(run, id, entry)
  end
  return entry.ask.decision
end

-- A worker publishes an attempt's steps only while someone is looking.
function verbs.watch()
  local entry = running(run, id)
  if not entry then return nil end
  entry.watched = now + args.seconds
  write(run, id, entry)
  return entry.attempt
end
