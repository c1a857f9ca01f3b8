-- Store a task's result, whichever attempt brings it first. Returns false only if there is no room for it.
local id, index = task_parts()
local record, document = record_of(id), ARGV[2]
local owner, kind, parts, bytes, budget = unpack(call('HMGET', record, 'owner', 'kind', 'parts', 'part_bytes', 'budget'))
if owner and not args.failed and (bytes or 0) + #document > math.min(budget, args.most_bytes) then return false end
if call('ZREM', RUNNING, args.task) + call('ZREM', WAITING, args.task) == 0 or not owner then return true end

if kind ~= 'sweep' then
  dequeue(id)
  conclude(id, args.failed and 'failed' or 'done', document, args.repeatable and not args.failed)
  return true
end

local left = call('HINCRBY', record, 'left', -1)
unload(owner, 1)
call('HSET', record, 'part:' .. index, document, 'fraction', string.format('%.4f', 1 - left / parts))
call('HINCRBY', record, 'part_bytes', #document)
if not args.repeatable then call('HSET', record, 'fleeting', 1) end
if left == 0 then
  local points = {}
  for point = 1, tonumber(parts) do points[point] = call('HGET', record, 'part:' .. (point - 1)) end
  dequeue(id)
  conclude(id, 'done', '{"points":[' .. table.concat(points, ',') .. ']}', call('HEXISTS', record, 'fleeting') == 0)
end
return true
