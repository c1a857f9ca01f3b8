-- Put an interrupted task back, unless it has earned too much blame. Without an attempt, only a lapsed lease counts.
-- Returns the blame that it has earned in all, or nil if the task has moved on.
local id, index = task_parts()
local record = record_of(id)
local lease = call('ZSCORE', RUNNING, args.task)
if not lease then return nil end
if args.attempt == '' and tonumber(lease) > now() then return nil end
if args.attempt ~= '' and call('HGET', record, 'attempt:' .. index) ~= args.attempt then return nil end

call('ZREM', RUNNING, args.task)
if call('EXISTS', record) == 0 then return nil end

local blame = args.blame
if blame > 0 then
  local deaths = PREFIX .. 'deaths'
  call('ZADD', deaths, now(), args.task)
  call('ZREMRANGEBYSCORE', deaths, '-inf', now() - args.recent)
  call('EXPIRE', deaths, args.recent)
  if call('ZCARD', deaths) > 1 then blame = args.blame_in_company end
  call('HINCRBY', COUNTS, 'interrupted', 1)
end
blame = call('HINCRBY', record, 'blame:' .. index, blame)

if blame >= args.most_blame then
  call('ZADD', RUNNING, lease, args.task)  -- Until the caller has recorded the failure.
else
  call('ZADD', WAITING, now(), args.task)
  if call('HGET', record, 'kind') ~= 'sweep' then call('HSET', record, 'status', 'queued') end
end
return blame
