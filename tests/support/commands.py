"""Runs commands inside the test's process, which spares each the start of an interpreter."""

import json
import logging
from concurrent.futures import ThreadPoolExecutor

import structlog
from typer.testing import CliRunner

from waiting_room.settings import PREFIX
from waiting_room_admin.cli import create_cli


def run_command(deployment, *words, stdin="", **settings):
    """Has `exit_code`, `stdout` and `stderr`. Works with or without a running loop."""
    environment = {
        PREFIX + name.upper(): None if value is None else str(value)
        for name, value in (deployment.environment | settings).items()
    }
    arguments = [str(word) for word in words]
    handlers, log_settings = logging.root.handlers[:], structlog.get_config()
    try:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(
                CliRunner().invoke,
                create_cli(arguments[0]),
                arguments,
                input=stdin,
                env=environment,
                catch_exceptions=False,
            ).result()
    finally:
        logging.root.handlers[:] = handlers
        structlog.configure(**log_settings)


def json_of(deployment, *words, **options):
    result = run_command(deployment, *words, "--json", **options)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def refusal_of(deployment, *words, **options):
    """The one line with which a command fails."""
    result = run_command(deployment, *words, **options)
    assert result.exit_code != 0, result.output
    assert result.stdout == ""
    (line,) = result.stderr.splitlines()
    return line
