"""The link in a mail or a web push, with which any browser follows the ticket.

Its code is a transfer code of the kind `d`, whose proof is a keyed hash of the ticket and the
device. So nothing is stored or spent, and it works for as long as the ticket has that device.
"""

import hmac

from waiting_room.capacity.codec import unpack_devices
from waiting_room.model.ids import member_of, queue_id_of
from waiting_room.model.ticket import Ticket
from waiting_room.tenants.hash_key import HashKey

DEVICE_LINK = "d"


def device_code(key: HashKey, ticket_id: str, installation_id: str, token_digest: str) -> str:
    proof = key.digest("device link", ticket_id, token_digest, installation_id)
    return f"{queue_id_of(ticket_id)}.{member_of(ticket_id)}.{DEVICE_LINK}.{proof}"


def opens_ticket(key: HashKey, code: str, ticket: Ticket) -> bool:
    codes = (
        device_code(key, ticket.id, device.installation_id, device.digest)
        for device in unpack_devices(ticket)
    )
    return any(hmac.compare_digest(code.encode(), each.encode()) for each in codes)
