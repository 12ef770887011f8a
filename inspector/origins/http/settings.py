"""Reads what the environment says about proxies, certificates and passwords."""

from __future__ import annotations

import ipaddress
import netrc
import os
import ssl
from urllib.request import getproxies, proxy_bypass

from inspector.origins.base import OriginUnreachableError

_BUNDLE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


def proxy_for(scheme: str, host: str, port: int | None) -> str | None:
    proxies = getproxies()
    proxy = proxies.get(scheme) or proxies.get("all")
    if not proxy or host == "localhost" or proxy_bypass(f"{host}:{port}" if port else host):
        return None
    # A proxy's loopback is not ours; and urllib does not know address ranges in NO_PROXY.
    ranges = ["127.0.0.0/8", "::1", *proxies.get("no", "").split(",")]
    if any(_is_within(host, each.strip()) for each in ranges):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _is_within(host: str, network: str) -> bool:
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(network, strict=False)
    except ValueError:
        return False


def tls_context() -> ssl.SSLContext:
    """Trust the bundle that the environment names, or else the system's and certifi's."""
    for variable in _BUNDLE_VARIABLES:
        if path := os.environ.get(variable):
            try:
                if os.path.isdir(path):
                    return ssl.create_default_context(capath=path)
                folder = os.environ.get("SSL_CERT_DIR") or None
                return ssl.create_default_context(cafile=path, capath=folder)
            except OSError:
                raise OriginUnreachableError(
                    f"No certificates can be read from {path}, which {variable} names.",
                    hint=f"Correct {variable}, or unset it.",
                ) from None
    context = ssl.create_default_context()
    if not os.environ.get("SSL_CERT_DIR"):
        import certifi

        context.load_verify_locations(certifi.where())
    return context


def netrc_logins() -> dict[str, tuple[str, str]]:
    """Return each host's login. The `default` one is left out, as a record can name any host."""
    try:
        hosts = netrc.netrc(os.environ.get("NETRC") or os.path.expanduser("~/.netrc")).hosts
    except (OSError, ValueError, netrc.NetrcParseError):
        return {}
    return {
        host.lower(): (user, password or "")
        for host, (user, _, password) in hosts.items()
        if host != "default"
    }
