-- wrk script. Arguments: the load (empty, read, write, event or mixed), a file of user ids, a file
-- of item ids, and a seed. Ids are drawn at random, so nearly every write is of a new pair.

local load, users, items

local function lines(path)
  local found = {}
  for line in io.lines(path) do found[#found + 1] = line end
  return found
end

local function any(ids) return ids[math.random(#ids)] end

function init(args)
  load, users, items = args[1], lines(args[2]), lines(args[3])
  math.randomseed(tonumber(args[4]))
end

function request()
  if load == "empty" then return wrk.format("GET", "/empty") end
  if load == "read" or (load == "mixed" and math.random() < 0.8) then
    return wrk.format("GET", "/recommendations?n=10&user=" .. any(users))
  end
  local path, what = "/ratings", '"rating": ' .. math.random(5)
  if load == "event" then path, what = "/events", '"event": "view"' end
  local body = string.format('{"user": %s, "item": %s, %s}', any(users), any(items), what)
  return wrk.format("POST", path, { ["Content-Type"] = "application/json" }, body)
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    '{"requests": %d, "seconds": %f, "p99_ms": %f, "failed": %d}',
    summary.requests, summary.duration / 1e6, latency:percentile(99) / 1e3,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
