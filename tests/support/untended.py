"""A service with no maintenance and no dispatchers, so that a test decides what happens when."""

from contextlib import contextmanager

from tests.support.deployment import Deployment
from tests.support.stores import ValkeyServer


@contextmanager
def untended_deployment(new_folder, postgres):
    """After a crash, its `.valkey` has what it had at the last SAVE."""
    with ValkeyServer(new_folder(), "--appendonly", "no") as valkey:
        deployment = Deployment(
            new_folder(), valkey.url, postgres.create_database(), is_shared=True
        )
        with deployment.instance(role="api,gateway") as instance:
            deployment.valkey, deployment.url = valkey, instance.url
            yield deployment
    assert "Traceback" not in instance.log, instance.log
