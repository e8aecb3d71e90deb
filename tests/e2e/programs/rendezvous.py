"""Usage: rendezvous.py GATE. Once GATE exists, rank 0 tells rank 1 its host name through the JAX coordinator's port."""

import os
import socket
import sys
import time

host, port = os.environ["JAX_COORDINATOR_ADDRESS"].split(":")
assert host == "127.0.0.1"
assert os.environ["JAX_COORDINATOR_BIND_ADDRESS"] == f"{host}:{port}"

if os.environ["JAX_PROCESS_ID"] == "0":
    with socket.create_server((host, int(port))) as server:
        print(f"listening on {port}", flush=True)
        with server.accept()[0] as peer:
            peer.sendall(os.environ["HOSTNAME"].encode())
else:
    while not os.path.exists(sys.argv[1]):
        time.sleep(0.05)
    with socket.create_connection((host, int(port))) as peer:
        print("met", peer.makefile().read())
