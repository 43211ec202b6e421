"""`cordboard check`: check settings and dialogs without serving."""

import argparse
from pathlib import Path

from cordboard.dialogs.app import load_app
from cordboard.dialogs.services import load_services
from cordboard.dialogs.voice import find_model
from cordboard.server.settings import load_settings
from cordboard.server.sip.transport import server_tls
from cordboard.server.sip.trunk import DialPlan


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("app", nargs="?", type=Path, metavar="APP.py", help="your dialogs (default: the ready-made services)")
    add("--settings", type=Path, metavar="FILE", help="the TOML file that `serve` would get")


def run(args: argparse.Namespace) -> None:
    settings = load_settings(args.settings)
    folder = args.settings.parent if args.settings else Path()
    dialogs = load_app(args.app) if args.app else load_services(settings.services, folder)
    plan = DialPlan(settings, dialogs.__contains__)
    server_tls(settings.sip)
    if settings.voice:
        find_model(settings.voice)
    print(f"Dialogs: {', '.join(dialogs)}")
    for name, trunk in settings.trunks.items():
        sources = ", ".join(str(source) for source in (trunk.host, *trunk.allow) if source)
        registers = f"; registers as {trunk.username}" if trunk.registers else ""
        print(
            f"Trunk {name}: calls from {sources}{registers}; may dial {', '.join(trunk.dial) or 'no number'}"
        )
    for name, destination in plan.named.items():
        print(f"Destination {name}: {destination.uri.text}")
    if settings.trunks and not settings.sip.advertise and all(host.is_loopback for host in settings.sip.bind):
        print("Note: sip.bind is loopback, so no other machine can call.")
    if (settings.trunks or settings.destinations) and not plan.destination(settings.fallback):
        print(f"Note: {settings.fallback!r}, the fallback for a dialog that fails, is not a destination.")
    print("The settings and dialogs are in order.")
