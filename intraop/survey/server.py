"""The questionnaire under a production server."""

from collections.abc import Callable
from pathlib import Path

import waitress

from intraop.datamodel.errors import InputError
from intraop.survey.app import MAX_REQUEST_BYTES, create_app


def serve(
    folder: Path | str,
    host: str = "127.0.0.1",
    port: int = 8000,
    started: Callable[[str], None] = lambda address: None,
) -> None:
    """Serve with Waitress until interrupted. `started` gets the address; port 0 is any free one."""
    app = create_app(folder)
    try:
        server = waitress.create_server(
            app,
            host=host,
            port=port,
            threads=8,
            connection_limit=400,  # a browser keeps up to six open
            asyncore_use_poll=True,
            max_request_body_size=MAX_REQUEST_BYTES,
        )
    except (OSError, ValueError) as error:
        reason = f"cannot listen on {host}, port {port} ({error}). Choose another host or port."
        raise InputError(reason) from error
    # A name with several addresses gives a server of another type.
    host, port = getattr(server, "effective_listen", [None])[0] or server.getsockname()
    started(f"http://{f'[{host}]' if ':' in host else host}:{port}")
    server.run()
