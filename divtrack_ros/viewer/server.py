"""The viewer's web server. The page pulls one picture at a time, so a slow browser only sees fewer of them."""

from __future__ import annotations

import asyncio
import hmac
import ipaddress
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Protocol

import cv2
from aiohttp import web

from divtrack_ros.encodings import decode
from divtrack_ros.errors import DivtrackError, InvalidSetting
from divtrack_ros.images import Picture

TOKEN_VARIABLE = "DIVTRACK_VIEWER_TOKEN"
_MIN_TOKEN_LENGTH = 16
_MAX_PICTURE_WIDTH = 1280
_CALL_SECONDS = 5.0
_STATIC = Path(__file__).with_name("static")
_PAGE_FILES = {"/": "index.html", "/viewer.js": "viewer.js", "/viewer.css": "viewer.css"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Robot(Protocol):
    def picture(self, name: str) -> Any:
        """The newest image message of `camera` or `response`, or None."""

    def status(self) -> dict[str, Any]: ...

    def start(self, box: list[float], stamp: list[int], label: str, keep_others: bool) -> Future[dict[str, Any]]: ...

    def stop(self, target_id: int) -> Future[dict[str, Any]]: ...


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _jpeg(message: Any) -> tuple[bytes, tuple[int, int]]:
    image = Picture(decode(message)).whole()
    height, width = image.shape[:2]
    if width > _MAX_PICTURE_WIDTH:
        image = cv2.resize(image, (_MAX_PICTURE_WIDTH, max(height * _MAX_PICTURE_WIDTH // width, 1)))
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes(), (width, height)


def _whole(value: object, limit: int) -> int:
    if type(value) is not int or not 0 <= value < limit:
        raise ValueError(f"{value!r} is not a whole number below {limit}")
    return value


class ViewerServer:
    def __init__(self, robot: Robot, host: str, port: int, token: str) -> None:
        if (token or not _is_loopback(host)) and len(token) < _MIN_TOKEN_LENGTH:
            raise InvalidSetting(
                f"the viewer can retarget the robot: to listen on {host} with a token, set the environment variable "
                f"{TOKEN_VARIABLE} to a secret of at least {_MIN_TOKEN_LENGTH} characters"
            )
        self._robot, self._token = robot, token
        application = web.Application(middlewares=[self._guard], client_max_size=8192)
        application.add_routes(
            [
                *(web.get(path, self._page_file) for path in _PAGE_FILES),
                web.get("/picture/{name:camera|response}", self._picture),
                web.get("/status", self._status),
                web.post("/{action:start|stop}", self._act),
            ]
        )
        self._loop = asyncio.new_event_loop()
        self._runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
        self._loop.run_until_complete(self._runner.setup())
        self._loop.run_until_complete(web.TCPSite(self._runner, host, port).start())
        self.port: int = self._runner.addresses[0][1]
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)

    @web.middleware
    async def _guard(
        self, request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        # Without a token, another site could reach us by pointing its own name at 127.0.0.1.
        if not self._token and not _is_loopback(request.url.host or ""):
            raise web.HTTPForbidden(text="open the viewer as localhost or 127.0.0.1")
        if request.headers.get("Origin", f"//{request.host}").partition("//")[2] != request.host:
            raise web.HTTPForbidden(text="requests from other origins are refused")
        offered = request.headers.get("Authorization", "").encode(errors="replace")
        trusted = not self._token or hmac.compare_digest(offered, f"Bearer {self._token}".encode())
        if not trusted and request.path not in _PAGE_FILES:
            raise web.HTTPUnauthorized(text="add #token=YOUR_TOKEN to the address")
        response = await handler(request)
        response.headers.update(_HEADERS)
        return response

    async def _page_file(self, request: web.Request) -> web.StreamResponse:
        return web.FileResponse(_STATIC / _PAGE_FILES[request.path])

    async def _status(self, _: web.Request) -> web.StreamResponse:
        return web.json_response(self._robot.status())

    async def _picture(self, request: web.Request) -> web.StreamResponse:
        message = self._robot.picture(request.match_info["name"])
        if message is None:
            return web.Response(status=204)
        try:
            body, (width, height) = await asyncio.to_thread(_jpeg, message)
        except DivtrackError as error:
            raise web.HTTPBadGateway(text=str(error)) from error
        stamp = message.header.stamp
        headers = {"X-Stamp": f"{stamp.sec} {stamp.nanosec}", "X-Size": f"{width} {height}"}
        return web.Response(body=body, content_type="image/jpeg", headers=headers)

    async def _act(self, request: web.Request) -> web.StreamResponse:
        if request.content_type != "application/json":  # which a form on another site cannot send
            raise web.HTTPUnsupportedMediaType(text="send application/json")
        try:
            body = await request.json()
            if request.match_info["action"] == "stop":
                call = await asyncio.to_thread(self._robot.stop, _whole(body["id"], 2**32))
            else:
                left, top, width, height = map(float, body["box"])
                seconds, nanoseconds = (_whole(part, 2**31) for part in body["stamp"])
                label = str(body.get("label", "")).encode().decode().replace("\0", "")
                box = [left, top, width, height]
                keep_others = bool(body.get("keep_others"))
                call = await asyncio.to_thread(self._robot.start, box, [seconds, nanoseconds], label, keep_others)
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
            raise web.HTTPBadRequest(text=f"malformed request: {error!r}") from error
        try:
            return web.json_response(await asyncio.wait_for(asyncio.wrap_future(call), _CALL_SECONDS))
        except asyncio.TimeoutError:
            raise web.HTTPGatewayTimeout(text="the tracker node did not answer") from None
