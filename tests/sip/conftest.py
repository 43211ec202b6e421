import logging

import pytest

from sip.rig import Rig


@pytest.fixture
async def idle_rig(tmp_path, caplog):
    """Not yet started, so that the test can give it settings."""
    rig = Rig(tmp_path)
    yield rig
    await rig.stop()
    assert not [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR]


@pytest.fixture
async def rig(idle_rig):
    return await idle_rig.start()
