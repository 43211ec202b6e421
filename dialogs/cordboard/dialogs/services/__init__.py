"""The ready-made services. Each module is also a template for a dialog of your own."""

from collections.abc import Mapping
from pathlib import Path

from cordboard.dialogs.app import Dialog
from cordboard.dialogs.services import account, collect, dial, directory, features, menu
from cordboard.dialogs.services.options import SAMPLES, read_options
from cordboard.dialogs.services.store import Store


def load_services(settings: Mapping[str, object] | None = None, folder: Path = Path()) -> dict[str, Dialog]:
    """Build the services from a `[services]` table, whose file names start from `folder`.

    Files are read and checked now. The database is opened when the dialogs start.
    """
    options = read_options(settings or {}, folder)
    store = Store(options)
    built = [
        collect.build(store),
        account.build(store),
        features.build(store),
        dial.dial_by_voice,
        directory.build(options.directory or SAMPLES / "directory.csv"),
    ]
    services = {service.name: service for service in built}
    return {"menu": menu.build(options.menu or SAMPLES / "menu.toml", services)} | services
