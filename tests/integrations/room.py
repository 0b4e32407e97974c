"""A tenant's backend, and a visitor's HTTP client.

They block, unlike `tests.support.api`, so that fixtures which start a site can use them.
"""

import httpx

from tests.support.api import PATIENCE_SECONDS, bearer, body_of

PAGE = {"accept": "text/html,application/xhtml+xml,*/*;q=0.8"}
# Each client would otherwise load every root certificate, and no test here uses TLS.
_CLIENT_OPTIONS = {"timeout": 2 * PATIENCE_SECONDS, "verify": False, "trust_env": False}


def new_client(url=""):
    return httpx.Client(base_url=url, **_CLIENT_OPTIONS)


def holding(ticket):
    return {"x-session-token": ticket["sessionToken"]}


def cookies_of(*tickets):
    cookies = (f"wr_session_{each['queueId']}={each['sessionToken']}" for each in tickets)
    return {"cookie": "; ".join(cookies)}


class Room(httpx.Client):
    def __init__(self, url, tenant):
        super().__init__(base_url=url, headers=bearer(tenant.api_key), **_CLIENT_OPTIONS)
        self.url = url
        self.api_key = tenant.api_key

    def call(self, method, path, body=None):
        response = self.request(method, path, json=body)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def new_queue(self, **settings):
        defaults = {"name": "Cup final", "capacity": 1000}
        return self.call("POST", "/queues", defaults | settings)["id"]

    def change(self, queue_id, **settings):
        self.call("PATCH", f"/queues/{queue_id}", settings)

    def join(self, queue_id, **fields):
        return self.call("POST", f"/queues/{queue_id}/tickets", fields)

    def read(self, ticket_id):
        return self.call("GET", f"/tickets/{ticket_id}")

    def complete(self, ticket):
        self.call("POST", f"/tickets/{ticket['id']}/complete")

    def access(self, ticket):
        return self.get(
            f"/access?queueId={ticket['queueId']}", headers=bearer(ticket["sessionToken"])
        )

    def ask_for_code(self, ticket, return_to):
        return self.post(
            f"/tickets/{ticket['id']}/codes",
            json={"returnTo": return_to},
            headers=bearer(ticket["ticketToken"]),
        )

    def way_back(self, ticket, return_to):
        return body_of(self.ask_for_code(ticket, return_to), 201)["url"]


def assert_problem(response, status, code, queue_id):
    assert response.status_code == status, response.text
    assert response.headers["content-type"].startswith("application/problem+json")
    assert "no-store" in response.headers["cache-control"]
    assert response.headers["x-waiting-room-reason"] == code
    assert response.json().items() >= {"status": status, "code": code, "queueId": queue_id}.items()


def waiting_page_query(response, room, queue_id):
    assert response.status_code == 302, response.text
    assert "no-store" in response.headers["cache-control"]
    address = httpx.URL(response.headers["location"])
    assert address.copy_with(query=None) == f"{room.url}/wait/{queue_id}"
    return dict(address.params)
