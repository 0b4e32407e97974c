-- Keeps a way-back code for a ticket.
--   the last key: the ticket's codes
--   ARGV[2]:      the code's digest
--   args:         life_ms, max_codes
-- @include codes

keep_code(args.life_ms, args.max_codes)
