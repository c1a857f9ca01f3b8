-- The job's state, if the request is cached or under way.
return join()
