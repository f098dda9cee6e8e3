#!/usr/bin/env python3
"""Has Apollo Client and graphql-ws submit, poll, subscribe and cancel. It needs Node.js and npm."""

import shutil
import subprocess
from pathlib import Path

from deployment import CACHE, deployment

# The check runs from a copy, so that its packages outlast a fresh checkout.
CLIENTS = CACHE / "graphql-clients"

if __name__ == "__main__":
    shutil.copytree(Path(__file__).resolve().parent / "graphql", CLIENTS, dirs_exist_ok=True)
    lock, installed = (CLIENTS / "package-lock.json").read_bytes(), CLIENTS / "node_modules/installed-from"
    if not installed.exists() or installed.read_bytes() != lock:
        subprocess.run(["npm", "ci", "--silent", "--prefer-offline"], cwd=CLIENTS, check=True)
        installed.write_bytes(lock)
    subprocess.run(["npm", "run", "--silent", "lint"], cwd=CLIENTS, check=True)
    with deployment() as deployed:
        keys = [{"name": name, "key": f"the-key-of-the-{name}", "allow": ["sql"]} for name in ("analyst", "stranger")]
        deployed.configure({}, auth={"keys": keys})
        subprocess.run(["node", "check.js", deployed.serve("gateway")], cwd=CLIENTS, check=True, timeout=120)
