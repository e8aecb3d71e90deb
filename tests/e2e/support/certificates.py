"""Certificates that are their own authority."""

import subprocess
from pathlib import Path


def self_signed(stem: Path, address: str) -> tuple[Path, Path]:
    """The certificate for an IP address, and its key."""
    certificate, key = stem.with_suffix(".crt"), stem.with_suffix(".key")
    command = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN={stem.name}"
    names = ["-addext", f"subjectAltName=IP:{address}"]
    subprocess.run([*command.split(), *names, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    return certificate, key
