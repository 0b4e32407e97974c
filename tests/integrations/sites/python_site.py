"""The conformance suite's site, on each Python framework: `python_site.py FRAMEWORK PORT`.

Every site has `/<profile>/<queue id>` for each entry of profiles.json, `/fixed` for one queue,
and `/free`. The queue id `none` stands for a request that needs no session. Any other
path is the shop that test_conformance_always_on.py describes.
"""

import json
import os
import sys
from pathlib import Path

PROFILES = json.loads((Path(__file__).parent / "profiles.json").read_bytes())
COMMON = {
    "url": os.environ["WAITING_ROOM_URL"],
    "public_url": os.environ["WAITING_ROOM_PUBLIC_URL"],
    "timeout_seconds": 30,
}
FIXED = COMMON | {"queue": os.environ["QUEUE_ID"]}
SHOP = FIXED | {"site_key": os.environ.get("WAITING_ROOM_SITE_KEY")}
SHOP_HEADERS = {
    "content-type": "application/json",
    "cache-control": "public, max-age=60",
    "cdn-cache-control": "max-age=60",
    "set-cookie": "own=1; Path=/",
}
METHODS = ["GET", "POST", "OPTIONS"]


def lenient(visitor_of):
    return SHOP | {"fail_open": True, "client_address": visitor_of}


def shop_page(path, everything):
    """The status, and the body: bytes, or an iterator to stream."""
    session = everything.get("waiting_room")
    sent = [each for each in everything.items() if each[0] == "headers" or "HTTP_" in each[0]]
    body = json.dumps({"ticket": session and session["ticketId"], "headers": str(sent)}).encode()
    return 404 if path == "/missing" else 200, iter([body]) if path == "/stream" else body


def profiles(path_of, user_of):
    def queue_of(request):
        queue_id = path_of(request).split("/")[-1]
        return None if queue_id == "none" else queue_id

    for name, profile in PROFILES.items():
        options = {
            "queue": queue_of,
            "subject": user_of if profile.get("pinsSubject") else None,
            "site_url": profile.get("siteUrl"),
            "refusal_status": profile.get("refusalStatus", 401),
            "fail_open": profile.get("failOpen", False),
            "cache_size": profile.get("cacheSize", 10_000),
            "timeout_seconds": profile.get("timeoutMs", 30_000) / 1000,
        }
        yield name, COMMON | options


def shown(session):
    """Spoils the session afterwards, as a careless handler might."""
    body = json.dumps({"session": session})
    if session:
        session.clear()
    return body


def serve_wsgi(app, port):
    from werkzeug.serving import make_server

    make_server("127.0.0.1", port, app, threaded=True).serve_forever()


def starlette(port):
    import uvicorn
    from starlette.applications import Starlette
    from starlette.middleware import Middleware
    from starlette.requests import Request
    from starlette.responses import Response, StreamingResponse
    from starlette.routing import Route

    from waiting_room_middleware.asgi import RequireSession

    async def user_of(scope):
        return Request(scope).query_params.get("user") or Request(scope).cookies.get("login")

    async def view(request):
        return Response(shown(request.scope.get("waiting_room")), media_type="application/json")

    async def shop(request):
        status, body = shop_page(request.scope["path"], request.scope)
        return (Response if isinstance(body, bytes) else StreamingResponse)(
            body, status, SHOP_HEADERS
        )

    def route(path, *middleware, view=view):
        return Route(path, view, methods=METHODS, middleware=middleware)

    routes = [route("/free"), route("/fixed", Middleware(RequireSession, **FIXED))]
    for name, options in profiles(lambda scope: scope["path"], user_of):
        routes.append(route(f"/{name}/{{queue}}", Middleware(RequireSession, **options)))
    for path, options in [
        ("/lenient", lenient(lambda scope: Request(scope).headers.get("x-visitor"))),
        ("/{rest:path}", SHOP),
    ]:
        routes.append(route(path, Middleware(RequireSession, **options), view=shop))
    uvicorn.run(Starlette(routes=routes), port=port, log_level="warning")


def wsgi(port):
    from werkzeug import Request

    from waiting_room_middleware.wsgi import RequireSession

    def view(environ, start_response):
        start_response("200 OK", [("content-type", "application/json")])
        return [shown(environ.get("waiting_room")).encode()]

    app = RequireSession(view, paths="/fixed", **FIXED)
    for name, options in profiles(
        lambda environ: environ["PATH_INFO"], lambda environ: Request(environ).args.get("user")
    ):
        app = RequireSession(app, paths=f"/{name}", **options)

    def shop(environ, start_response):
        status, body = shop_page(environ["PATH_INFO"], environ)
        start_response(f"{status} Shop", list(SHOP_HEADERS.items()))
        yield from [body] if isinstance(body, bytes) else body

    apps = dict.fromkeys(["free", "fixed", *PROFILES], app)
    apps["lenient"] = RequireSession(shop, **lenient(lambda each: each.get("HTTP_X_VISITOR")))
    whole_shop = RequireSession(shop, **SHOP)

    def by_first_segment(environ, start_response):
        first = Request(environ).path.split("/")[1]
        return apps.get(first, whole_shop)(environ, start_response)

    serve_wsgi(by_first_segment, port)


def flask(port):
    from flask import Flask, abort, request

    from waiting_room_middleware.flask import require_session

    def view(**_):
        return shown(request.environ.get("waiting_room")), {"content-type": "application/json"}

    app = Flask(__name__)
    views = {"/free": view, "/fixed": require_session(**FIXED)(view)}
    for name, options in profiles(lambda r: r.path, lambda r: r.args.get("user")):
        views[f"/{name}/<queue>"] = require_session(**options)(view)

    def shop(**_):
        status, body = shop_page(request.path, request.environ)
        return body if status == 200 else abort(status, body)

    @app.after_request
    def let_caches_share(response):
        if "waiting_room" in request.environ:
            response.headers.update(SHOP_HEADERS)
        return response

    app.register_error_handler(404, lambda error: (error.description, 404))
    views["/"] = views["/<path:rest>"] = require_session(**SHOP)(shop)
    views["/lenient"] = require_session(**lenient(lambda r: r.headers.get("x-visitor")))(shop)
    for path, function in views.items():
        app.add_url_rule(path, path, function, methods=METHODS)
    serve_wsgi(app, port)


def configure_django(view, shop):
    from django.conf import settings
    from django.urls import path, re_path

    from waiting_room_middleware.django import require_session

    routes = [path("free", view), path("fixed", require_session(**FIXED)(view))]
    for name, options in profiles(lambda r: r.path, lambda r: r.GET.get("user")):
        routes.append(path(f"{name}/<queue>", require_session(**options)(view)))
    options = lenient(lambda request: request.headers.get("x-visitor"))
    routes.append(path("lenient", require_session(**options)(shop)))
    routes.append(re_path("", require_session(**SHOP)(shop)))
    settings.configure(ROOT_URLCONF=tuple(routes), ALLOWED_HOSTS=["*"])


def django_view(request, **_):
    from django.http import HttpResponse

    return HttpResponse(shown(request.META.get("waiting_room")), "application/json")


def django_shop(request):
    from django.http import HttpResponse, StreamingHttpResponse

    status, body = shop_page(request.path, request.META)
    kind = HttpResponse if isinstance(body, bytes) else StreamingHttpResponse
    response = kind(body, status=status, headers=SHOP_HEADERS)
    del response["set-cookie"]
    response.set_cookie("own", "1")
    return response


def django(port):
    from django.core.wsgi import get_wsgi_application

    configure_django(django_view, django_shop)
    serve_wsgi(get_wsgi_application(), port)


def django_async(port):
    import uvicorn
    from django.core.asgi import get_asgi_application
    from django.views import View

    class Page(View):
        async def get(self, request, **_):
            return django_view(request)

        post = get

    async def shop(request):
        return django_shop(request)

    configure_django(Page.as_view(), shop)
    uvicorn.run(get_asgi_application(), port=port, log_level="warning", lifespan="off")


if __name__ == "__main__":
    # Any import of the server now fails.
    sys.modules["waiting_room"] = None
    globals()[sys.argv[1]](int(sys.argv[2]))
