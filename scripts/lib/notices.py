"""Usage: notices.py PREFIX DIST_INFO LIBRARY...

Copies into a wheel's metadata the licences of the conda packages that these libraries come from.
"""

import json
import re
import shutil
import sys
from pathlib import Path


def main(prefix: str, dist_info: str, *libraries: str) -> None:
    records = [json.loads(path.read_text()) for path in Path(prefix).glob("conda-meta/*.json")]
    owners = {file: record for record in records for file in record["files"]}
    folder, lines = Path(dist_info, "licenses"), []
    for name in sorted(Path(library).name for library in libraries):
        package = owners["lib/" + re.sub(r"-[0-9a-f]{8}(?=\.so)", "", name)]  # auditwheel's mark
        texts = [Path(prefix, file) for file in package["files"] if "share/licenses/" in file]
        texts += Path(package["extracted_package_dir"], "info", "licenses").rglob("*")
        if not texts:
            sys.exit(f"found no licence of {name}: remove {prefix}, and try again")
        (folder / package["name"]).mkdir(parents=True, exist_ok=True)
        for text in filter(Path.is_file, texts):
            shutil.copy(text, folder / package["name"])
        lines.append("{}: {name} {version} {build}, {license}\n".format(name, **package))
    heading = (
        "The libraries in this wheel, the conda-forge packages they are from, and their terms.\n\n"
    )
    (folder / "NOTICE").write_text(heading + "".join(lines))


if __name__ == "__main__":
    main(*sys.argv[1:])
