#!/usr/bin/env python3
"""Has Apollo Client and graphql-ws submit, poll, subscribe and cancel. It needs Node.js and npm."""

import subprocess
from pathlib import Path

from deployment import deployment

CLIENTS = Path(__file__).resolve().parent / "graphql"

if __name__ == "__main__":
    subprocess.run(["npm", "ci", "--silent", "--prefer-offline"], cwd=CLIENTS, check=True)
    subprocess.run(["npm", "run", "--silent", "lint"], cwd=CLIENTS, check=True)
    with deployment() as deployed:
        keys = [{"name": name, "key": f"the-key-of-the-{name}", "allow": ["sql"]} for name in ("analyst", "stranger")]
        deployed.configure({}, auth={"keys": keys})
        subprocess.run(["node", "check.js", deployed.serve("gateway")], cwd=CLIENTS, check=True, timeout=120)
