"""Makes the Nth call of some kind fail in a program, through a preloaded library."""

import mmap
import struct
import subprocess
from pathlib import Path


class Injector:
    """Shares 64-bit integers with the library: the calls until the fault, and then its settings."""

    def __init__(self, source, folder):
        library = folder / "faults.so"
        command = ["c++", "-shared", "-fPIC", Path(__file__).with_name(source), "-o", library]
        subprocess.run(command, check=True)
        self.variables = {"LD_PRELOAD": str(library), "COUNTDOWN": str(folder / "count")}
        with open(folder / "count", "w+b") as file:
            file.truncate(24)
            self.control = mmap.mmap(file.fileno(), 24)

    def reset(self, settings):
        self.control[:] = struct.pack("qqq", 0, *settings)

    def each_in_turn(self, act, settings, tries):
        """Gives the outcomes. The faults are spread over the calls that one `act` makes."""
        self.reset(settings)
        act()
        count = -struct.unpack("qqq", self.control)[0]
        assert count > 0
        for nth in sorted({*range(1, count, max(count // tries, 1)), max(count - 1, 1), count}):
            self.control[:8] = struct.pack("q", nth)
            outcome = act()
            left = struct.unpack("q", self.control[:8])[0]
            self.control[:8] = bytes(8)
            # The number of calls varies, as with the pieces in which a download arrives.
            if left <= 0:
                yield outcome
