"""`python -m shardeal.pack` is `shardeal pack`, with this Python for the formats that need one."""

import os
import sys
import sysconfig

if __name__ == "__main__":
    places = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    own = {"SHARDEAL_PYTHON": sys.executable, "PATH": places}
    os.execvpe("shardeal", ["shardeal", "pack", *sys.argv[1:]], os.environ | own)
