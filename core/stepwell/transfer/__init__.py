"""Records in, through an `Intake`, and out, through an `Outbox`."""
