"""RFC 3161: an authority that the user names signs a bundle's fingerprint with the time. It is sent only that hash."""

import hashlib
from collections.abc import Sequence
from http.client import HTTPException
from pathlib import Path
from urllib.request import Request, urlopen

import rfc3161_client as rfc3161
from cryptography import x509

from audit_pipeline.errors import AuditError

FILE = "timestamp.tsr"

_SECONDS = 30
_LONGEST_REPLY = 2**20


def request_timestamp(url: str, manifest: bytes) -> bytes:
    if not url.lower().startswith(("http://", "https://")):
        raise AuditError("The timestamp authority's address must start with http:// or https://.")
    query = rfc3161.TimestampRequestBuilder().data(manifest).hash_algorithm(rfc3161.HashAlgorithm.SHA256).build()
    try:
        request = Request(url, query.as_bytes(), {"Content-Type": "application/timestamp-query"})
        with urlopen(request, timeout=_SECONDS) as response:
            reply = bytes(response.read(_LONGEST_REPLY))
    except (OSError, HTTPException, ValueError) as error:
        raise AuditError(f"The timestamp authority gave no timestamp ({error}). No bundle was written.") from None
    if _granted(reply, manifest).tst_info.nonce != query.nonce:
        raise AuditError("The timestamp answers another request. No bundle was written.")
    return reply


def read_certificates(path: Path) -> list[x509.Certificate]:
    data = path.read_bytes()
    try:
        return x509.load_pem_x509_certificates(data) if b"-----" in data else [x509.load_der_x509_certificate(data)]
    except ValueError:
        raise AuditError(f"{path} is not a certificate, in PEM or DER.") from None


def stamped_at(reply: bytes, manifest: bytes, roots: Sequence[x509.Certificate] = ()) -> str:
    """The time that the reply gives this manifest. Its signature is checked only if there are roots to trust."""
    response = _granted(reply, manifest)
    if roots:
        try:
            rfc3161.VerifierBuilder(roots=list(roots)).build().verify_message(response, manifest)
        except (rfc3161.VerificationError, ValueError) as error:
            raise AuditError(f"The timestamp is not signed by the authority given: {error}") from None
    return f"{response.tst_info.gen_time:%Y-%m-%d %H:%M:%S} UTC"


def _granted(reply: bytes, manifest: bytes) -> rfc3161.TimeStampResponse:
    try:
        response = rfc3161.decode_timestamp_response(reply)
        if response.status != rfc3161.PKIStatus.GRANTED:
            raise AuditError(f"The timestamp was refused: {' '.join(response.status_string) or 'no cause is given'}")
        stamped = response.tst_info.message_imprint.message
    except ValueError:
        raise AuditError("The timestamp is damaged, or is no RFC 3161 reply.") from None
    if stamped != hashlib.sha256(manifest).digest():
        raise AuditError("The timestamp is for another manifest than this bundle's.")
    return response
