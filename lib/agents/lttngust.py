"""For programs that say `import lttngust`: it gives the root logger Sonde's handler."""

import logging

from sonde_trace import TraceHandler

logging.getLogger().addHandler(TraceHandler())
