"""A plain static host, with none of Stepwell's headers."""

import threading
from contextlib import contextmanager
from socket import create_server

import uvicorn
from starlette.staticfiles import StaticFiles


def static_host(root):
    """Yields its address. It serves ranges, as most hosts do."""
    return hosted(StaticFiles(directory=root, html=True))


@contextmanager
def hosted(app):
    config = uvicorn.Config(app, interface="asgi3", ws="none", lifespan="off", log_config=None)
    server = uvicorn.Server(config)
    with create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        finally:
            server.should_exit = True
            thread.join()
