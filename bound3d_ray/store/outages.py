"""How long a process waits for storage that does not answer."""

import threading

PATIENCE_SECONDS = 600.0

# Until this is set, silence means a wrong address and is reported at once. The storage's first
# answer sets it. So does a worker as it starts, since its driver has had that answer.
storage_exists = threading.Event()
