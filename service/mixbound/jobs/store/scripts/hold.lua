-- Take a waiting task, or renew the lease on one that this attempt holds. Returns nil if it is not to be had.
local id, index = task_parts()
local record = record_of(id)
local held = call('ZSCORE', RUNNING, args.task) and call('HGET', record, 'attempt:' .. index) == args.attempt
if not held and call('ZREM', WAITING, args.task) == 0 then return nil end
if call('EXISTS', record) == 0 then return call('ZREM', RUNNING, args.task) and nil end

call('ZADD', RUNNING, now() + args.lease, args.task)
call('HSET', record, 'status', 'running', 'attempt:' .. index, args.attempt)
if call('HGET', record, 'kind') == 'sweep' then
  call('HSETNX', record, 'stage', 'points')
else
  call('HSET', record, 'stage', args.stage, 'fraction', args.fraction)
end
return call('HGET', record, 'request_id')
