SELECT kind, nullif(state, ''), stack, count, weight FROM stall_sample WHERE stall = :stall;
