-- Makes wrk POST as many bytes as its one argument says, and end with its figures as JSON.
function init(args)
  local upload = tonumber(args[1])
  if upload > 0 then
    wrk.method = "POST"
    wrk.body = string.rep("x", upload)
  end
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format('{"seconds":%f,"requests":%d,"bytes":%.0f,"medianUs":%d,"errors":%d}\n',
    summary.duration / 1e6, summary.requests, summary.bytes, latency:percentile(50),
    errors.connect + errors.read + errors.write + errors.status))
end
