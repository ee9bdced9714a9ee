"""Sets up a Keystone in the folder OS_KEYSTONE_CONFIG_DIR, and serves it on a loopback port."""

import os
import sqlite3
import subprocess
import sys
from pathlib import Path
from wsgiref.simple_server import make_server

from cryptography.fernet import Fernet


def manage(*arguments: str) -> None:
    program = Path(sys.executable).with_name("keystone-manage")
    subprocess.run([program, "--config-file", "keystone.conf", *arguments], check=True)


def serve(port: int) -> None:
    # Importing it reads the configuration, and would take our arguments for its own.
    from keystone.wsgi.api import application

    make_server("127.0.0.1", port, application).serve_forever()


port = int(sys.argv.pop())
folder = Path(os.environ["OS_KEYSTONE_CONFIG_DIR"])
os.chdir(folder)
Path("keystone.conf").write_text(f"""
[database]
connection = sqlite:///{folder}/keystone.db
[fernet_tokens]
key_repository = {folder}/keys
[fernet_receipts]
key_repository = {folder}/keys
[identity]
password_hash_rounds = 4
""")
Path("keys").mkdir(mode=0o700)
Path("keys/0").write_bytes(Fernet.generate_key())
# Otherwise Keystone's own connections lock each other out.
sqlite3.connect("keystone.db").execute("pragma journal_mode=wal")
manage("db_sync")
url = f"http://127.0.0.1:{port}/v3"
manage("bootstrap", "--bootstrap-password=pw", f"--bootstrap-internal-url={url}")
serve(port)
