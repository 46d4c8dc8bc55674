"""Serves the working directory on loopback, for the tests: `python -m file_servers web|sftp PORT`."""

import asyncio
import sys
from pathlib import Path


def web(port: int) -> None:
    """With byte ranges and no listing, and only for a request that is signed."""
    from aiohttp import web

    async def send(request: web.Request) -> web.StreamResponse:
        if "signature" not in request.query:
            raise web.HTTPForbidden
        if not (file := Path(request.match_info["path"])).is_file():
            raise web.HTTPNotFound
        return web.FileResponse(file)

    application = web.Application()
    application.router.add_get("/{path:.*}", send)
    web.run_app(application, host="127.0.0.1", port=port)


def sftp(port: int) -> None:
    import asyncssh

    class Server(asyncssh.SSHServer):
        def password_auth_supported(self) -> bool:
            return True

        def validate_password(self, username: str, password: str) -> bool:
            return password == "hush"

    async def serve() -> None:
        await asyncssh.listen(
            "127.0.0.1",
            port,
            server_factory=Server,
            server_host_keys=[asyncssh.generate_private_key("ssh-ed25519")],
            sftp_factory=lambda channel: asyncssh.SFTPServer(channel, chroot=bytes(Path.cwd())),
        )
        await asyncio.Event().wait()

    asyncio.run(serve())


if __name__ == "__main__":
    {"web": web, "sftp": sftp}[sys.argv[1]](int(sys.argv[2]))
