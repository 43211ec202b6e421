"""`cordboard serve`: answer calls."""

import argparse
import asyncio
import logging
from pathlib import Path

from cordboard.dialogs.app import load_app
from cordboard.dialogs.services import load_services
from cordboard.server.app import prepare, serve
from cordboard.server.settings import load_settings
from cordboard.server.web.logs import JsonFormatter


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("app", nargs="?", type=Path, metavar="APP.py", help="your dialogs (default: the ready-made services)")
    add("--settings", type=Path, metavar="FILE", help="a TOML file of trunks, routes and all else")
    add("--sip-port", type=int, metavar="N", help="default: 5060; 0 takes a free one")
    add("--http-port", type=int, metavar="N", help="default: 8080; 0 takes a free one")
    add("--workers", type=int, metavar="N", help="media processes, one for each core to use (default: 1)")
    add("--prepare", action="store_true", help="fetch the voice, render prompts, compile kernels, and exit")
    add("--log-level", choices=["debug", "info", "warning", "error"], default="info")
    add("--log-format", choices=["text", "json"], default="text")


def run(args: argparse.Namespace) -> None:
    handler = logging.StreamHandler()
    text = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S")
    handler.setFormatter(JsonFormatter() if args.log_format == "json" else text)
    logging.basicConfig(handlers=[handler])
    # Only ours and the app's: libraries at debug level print packets, and with them callers' secrets.
    for name in ("cordboard", "cordboard_app"):
        logging.getLogger(name).setLevel(args.log_level.upper())
    settings = load_settings(
        args.settings,
        sip={"port": args.sip_port},
        http={"port": args.http_port},
        media={"workers": args.workers},
    )
    folder = args.settings.parent if args.settings else Path()
    dialogs = load_app(args.app) if args.app else load_services(settings.services, folder)
    asyncio.run((prepare if args.prepare else serve)(settings, dialogs))
