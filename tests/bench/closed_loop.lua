-- For wrk: heartbeats, registrations or reads of Consul's API over the first COUNT records.
-- Every reply's status is checked.
--   wrk -t1 -s closed_loop.lua URL -- heartbeat|register|consul RECORDS COUNT [AUTHORIZATION]
local requests, turn, expected, threads = {}, 0, 0, {}
wrong = 0

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  local registering = args[1] == "register"
  local headers = { ["Accept"] = "application/json", ["Content-Type"] = "application/json", ["Authorization"] = args[4] }
  expected = registering and 204 or 200
  for line in io.lines(args[2]) do
    if #requests == tonumber(args[3]) then break end
    local app, id, body = line:match("^([^\t]*)\t([^\t]*)\t(.*)$")
    local path = "/eureka/apps/" .. app
    requests[#requests + 1] = registering and wrk.format("POST", path, headers, body)
      or args[1] == "consul" and wrk.format("GET", "/v1/health/service/" .. app:lower() .. "?passing", headers)
      or wrk.format("PUT", path .. "/" .. id .. "?status=UP&lastDirtyTimestamp=1700000000000", headers, "")
  end
end

function request()
  turn = turn % #requests + 1
  return requests[turn]
end

function response(status)
  if status ~= expected then wrong = wrong + 1 end
end

function done(summary)
  local errors = summary.errors
  io.write(string.format('{"requests":%d,"seconds":%f,"errors":%d}\n', summary.requests, summary.duration / 1e6,
    threads[1]:get("wrong") + errors.connect + errors.read + errors.write))
end
