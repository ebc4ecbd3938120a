"""Runs the Python blocks of one page in one namespace, as a notebook runs its cells.

Each line of the input holds a folder and a file. Each is answered with an exit status, on the
descriptor that the argument names.
"""

import json
import os
import sys
import traceback
from pathlib import Path
from types import ModuleType

if __name__ == "__main__":
    answers = os.fdopen(int(sys.argv[1]), "w")
    own, page = sys.modules["__main__"], ModuleType("__main__")
    sys.modules["__main__"] = page
    for request in sys.stdin:
        sys.path[0], file = json.loads(request)
        os.chdir(sys.path[0])
        status = 0
        try:
            exec(compile(Path(file).read_bytes(), file, "exec"), vars(page))
        except Exception:
            traceback.print_exc()
            status = 1
        print(status, file=answers, flush=True)
