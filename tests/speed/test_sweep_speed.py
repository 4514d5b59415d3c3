"""A swarm sweep as a whole command: imports, composition, 960 searches, storing and scoring."""

import subprocess
import sys
import tempfile
from pathlib import Path

COMMAND = [
    *(Path(sys.executable).with_name("commodax"), "run", "-m", "data=iron_ore_monthly"),
    *("model=mlp", "optimizer=mfo,gbmfo,rwmfo,pso,hho,jaya", "select=top_k,by_category"),
    *("split=0.7,0.9", "lookback=1", "inputs.price=false", "repeats=40"),
]


def test_sweep_of_24_jobs_and_40_seeds(race, real_data, tmp_path, monkeypatch):
    monkeypatch.setenv("COMMODAX_COMPILE_CACHE", str(tmp_path / "cache"))

    def run_command():
        store = Path(tempfile.mkdtemp(dir=tmp_path))
        subprocess.run([*COMMAND, f"store={store}"], check=True, capture_output=True)
        return len(list(store.glob("runs/*.parquet")))

    assert race.ours("24 swarm jobs of 40 seeds, whole command", run_command, rounds=3) == 962
    race.report_alone()
