-- Cancel an unfinished job or delete an ended one. The computation goes with its last holder.
local holder = hold_of(args.id)
if not holder or holder == 'cancelled' then return holder end

local record = record_of(args.id)
local status, entry, popular = unpack(call('HMGET', record, 'status', 'entry', 'popular'))
local outcome = unfinished(status) and 'cancelled' or 'deleted'
call('HDEL', record, 'holder:' .. args.nonce)  -- A script that starts by freeing memory may run in a full store.
call('HSET', record, 'holder:' .. args.nonce, outcome)
local last = call('HINCRBY', record, 'holders', holder == 'unlisted' and 0 or -1) == 0 and not popular

if outcome == 'deleted' then
  if last then drop(args.id, entry) else uncache(args.id) end
elseif last then
  dequeue(args.id)
  conclude(args.id, 'cancelled', '', false)
else
  call('PUBLISH', record, outcome)
end
return outcome
