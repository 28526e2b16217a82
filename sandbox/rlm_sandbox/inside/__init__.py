"""What runs in the fork server and in each REPL. The host imports none of it."""
