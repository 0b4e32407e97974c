"""Fails when a private name of firebase-admin moves. Setting one that is gone would be silent."""

import asyncio

import firebase_admin
import httpx
from firebase_admin import messaging

from waiting_room.dispatchers.channels.firebase import Firebase, _HeldToken


async def test_the_private_names_are_where_they_were():
    app = firebase_admin.initialize_app(_HeldToken(), {"projectId": "shop"}, name="untouched")
    service = messaging._get_messaging_service(app)
    client = service._async_client
    assert service._fcm_url == "https://fcm.googleapis.com/v1/projects/shop/messages:send"
    assert isinstance(client._retry_config.retries_left, int)
    assert set(client._mounts) == {"http://", "https://"}
    assert isinstance(client._mounts["http://"]._wrapped_transport, httpx.AsyncHTTPTransport)

    ours = Firebase("shop", "http://127.0.0.1:1/", 1)
    changed = messaging._get_messaging_service(ours.app)
    assert changed._fcm_url == "http://127.0.0.1:1/v1/projects/shop/messages:send"
    assert changed._async_client._mounts["http://"]._retry.retries_left == 0
    for each in (app, ours.app):
        await asyncio.to_thread(firebase_admin.delete_app, each)
