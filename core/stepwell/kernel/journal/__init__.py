"""The journal: where a record is from the moment `log()` returns until SQLite holds it."""
