"""Network addresses."""

import ipaddress


def is_loopback(host: str) -> bool:
    """Whether only this machine can be meant. Other names than localhost may resolve anywhere."""
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def join(host: str, port: int) -> str:
    return f"[{host.strip('[]')}]:{port}" if ":" in host else f"{host}:{port}"
