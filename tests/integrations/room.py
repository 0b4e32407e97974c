"""A tenant's backend, and a visitor's HTTP client."""

import ssl

import httpx

PAGE = {"accept": "text/html,application/xhtml+xml,*/*;q=0.8"}
# Each client would otherwise load every root certificate, and no test here uses TLS.
_NO_ROOTS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def new_client(url="", **options):
    return httpx.Client(base_url=url, timeout=60, verify=_NO_ROOTS, trust_env=False, **options)


def holding(ticket):
    return {"x-session-token": ticket["sessionToken"]}


def bearer(token):
    return {"authorization": f"Bearer {token}"}


class Room:
    def __init__(self, url, api_key):
        self.url = self.public_url = url
        self.api_key = api_key
        self.api = new_client(url, headers=bearer(api_key))

    def call(self, method, path, body=None):
        response = self.api.request(method, path, json=body)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def new_queue(self, **settings):
        return self.call("POST", "/queues", {"name": "Cup final", "capacity": 1000} | settings)[
            "id"
        ]

    def change(self, queue_id, **settings):
        self.call("PATCH", f"/queues/{queue_id}", settings)

    def join(self, queue_id, **fields):
        return self.call("POST", f"/queues/{queue_id}/tickets", fields)

    def read(self, ticket_id):
        return self.call("GET", f"/tickets/{ticket_id}")

    def complete(self, ticket):
        self.call("POST", f"/tickets/{ticket['id']}/complete")

    def access(self, ticket):
        return self.api.get("/access", headers=bearer(ticket["sessionToken"]))

    def ask_for_code(self, ticket, return_to):
        return self.api.post(
            f"/tickets/{ticket['id']}/codes",
            json={"returnTo": return_to},
            headers=bearer(ticket["ticketToken"]),
        )

    def way_back(self, ticket, return_to):
        response = self.ask_for_code(ticket, return_to)
        assert response.status_code == 201, response.text
        return response.json()["url"]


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
    assert address.copy_with(query=None) == f"{room.public_url}/wait/{queue_id}"
    return dict(address.params)
