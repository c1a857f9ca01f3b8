-- A job's state.
local holder = hold_of(args.id)
return holder and state_of(args.id, holder)
