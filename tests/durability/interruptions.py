import textwrap


def signalled_at(statement, count, name="SIGKILL"):
    """Code after which the process gets a signal as SQLite starts `statement` for the nth time."""
    return textwrap.dedent(f"""
        import signal, sqlite3, threading
        connect, seen = sqlite3.connect, []
        def trace(text):
            if {statement!r} in text[:80]:
                seen.append(text)
                if len(seen) == {count}:
                    signal.pthread_kill(threading.get_ident(), signal.{name})
        def traced(*arguments, **options):
            db = connect(*arguments, **options)
            db.set_trace_callback(trace)
            return db
        sqlite3.connect = traced
    """)
