import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize("first", ["cordboard.engine.inference", "cordboard.dialogs.synthesizer"])
def test_onnxruntime_keeps_no_device_id_and_no_events_to_upload(first, tmp_path):
    script = (
        f"import {first}; from cordboard.engine.inference import load_model; load_model('letter-to-sound')"
    )
    bare = {"HOME": str(tmp_path), "LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", "")}
    subprocess.run([sys.executable, "-c", script], env=bare, check=True)
    assert not [*tmp_path.rglob("*onnxruntime*")]
