-- For the rest of the transaction. Planning the relay's statements takes longer than running them
-- on a few records, so each is planned once, and with no table scan, since the tables grow.
SELECT set_config('plan_cache_mode', 'force_generic_plan', true),
    set_config('enable_seqscan', 'off', true)
