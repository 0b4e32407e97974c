-- A backlog appears in seconds, long before the statistics know of it. So a worker's statements
-- follow their indexes, in the order written.
SET enable_seqscan = off;
SET enable_bitmapscan = off;
SET enable_sort = off;
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SET join_collapse_limit = 1;
SET plan_cache_mode = force_generic_plan;
-- A lease or a result that a crash loses only causes a repeat, which receivers must expect anyway.
SET synchronous_commit = off;
