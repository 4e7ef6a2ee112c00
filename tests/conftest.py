import os
import tempfile
from pathlib import Path

from hypothesis import settings

# One cache for all tests and their workers, which leaves the user's own alone.
os.environ.setdefault("EVOACT_CACHE", str(Path(tempfile.gettempdir(), "evoact-test-cache")))
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
