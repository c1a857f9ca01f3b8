-- Queue a computation whose input was just stored. Returns the job's state, or the name of the limit in its way.
local input = PREFIX .. 'input:' .. args.id

local function limit_reached()
  if call('ZCARD', WAITING) + call('ZCARD', RUNNING) + args.parts > args.max_queue then return 'queue' end
  if (call('HGET', LOAD, args.owner) or 0) + args.parts > args.max_share then return 'share' end
  if (call('HGET', COUNTS, 'input_bytes') or 0) + args.input_bytes > args.max_bytes then return 'bytes' end
  if call('EXISTS', input) == 0 then return 'bytes' end
end

local answer = join() or limit_reached()
if answer then
  call('DEL', input)
  return answer
end

create(args.id)
call('PERSIST', input)
call('HSET', record_of(args.id), 'status', 'queued', 'lane', args.lane, 'parts', args.parts, 'left', args.parts,
     'input_bytes', args.input_bytes, 'request_id', args.request_id)
call('HINCRBY', LOAD, args.owner, args.parts)
call('HINCRBY', COUNTS, 'input_bytes', args.input_bytes)
for index = 0, args.parts - 1 do
  call('ZADD', WAITING, now(), args.lane .. '-' .. args.id .. '-' .. index)
end
return state_of(args.id, 'fresh')
