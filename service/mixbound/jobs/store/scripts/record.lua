-- Store a complete report that was computed without a task of its own.
local state = join()
if state then return state end
create(args.id)
conclude(args.id, 'done', ARGV[2], true)
return {args.id, 'fresh', 'done', '', false, false}  -- The caller has the document.
