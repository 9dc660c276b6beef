"""Run the command given, then print its wall seconds and peak megabytes. The exit status is the command's."""

import os
import sys
import time

started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print([time.perf_counter() - started, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)])
sys.exit(os.waitstatus_to_exitcode(status))
