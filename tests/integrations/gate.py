"""The gate as a proxy asks it, with a browser's cookie jar behind the proxy."""

from itertools import count

from tests.integrations.room import PAGE

SITE = "https://shop.example"
_ADDRESSES = (f"198.51.{number // 250}.{number % 250}" for number in count())


def forwarded(target, method="GET", host="shop.example"):
    return {
        "x-forwarded-method": method,
        "x-forwarded-proto": "https",
        "x-forwarded-host": host,
        "x-forwarded-uri": target,
    }


def cookie_set_by(response):
    """The name and value of the first cookie that it sets, as a browser sends them back."""
    return response.headers.get_list("set-cookie")[0].partition(";")[0]


class Visitor:
    def __init__(self, proxy, queue, key, *, address=None, agent="Firefox", keeps_cookies=True):
        self.proxy, self.queue, self.keeps_cookies = proxy, queue, keeps_cookies
        self.headers = {"x-forwarded-for": address or next(_ADDRESSES), "user-agent": agent}
        if key:
            self.headers["x-waiting-room-key"] = key

    def ask(self, target="/", method="GET", options="redirect=true", **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers = PAGE | forwarded(target, method) | self.headers | headers
        self.proxy.cookies.clear()
        response = self.proxy.get(f"/gate/{self.queue}?{options}", headers=headers)
        if self.keeps_cookies and "set-cookie" in response.headers:
            self.headers["cookie"] = cookie_set_by(response)
        return response

    def enter(self):
        """Returns the ticket's id."""
        self.ask()
        return self.ask().headers["x-waiting-room-ticket"]
