import os
import subprocess
import sys


def test_closed_pipe_prints_no_error():
    """As in `commodax inspect ... | head`."""
    read_end, write_end = os.pipe()
    os.close(read_end)
    code = "import sys; from commodax.benchmark.cli.main import main; sys.exit(main())"
    command = [sys.executable, "-c", code, "inspect", "crude_monthly"]
    result = subprocess.run(command, stdout=write_end, stderr=subprocess.PIPE, text=True)
    os.close(write_end)
    assert (result.returncode, result.stderr) == (2, "")
