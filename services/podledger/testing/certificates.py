"""A throwaway certificate authority, for servers on loopback and their clients."""

import ipaddress
import warnings
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from podledger.testing.processes import LOOPBACK
from podledger.testing.tools import missing_extra

try:
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.hazmat.primitives.serialization import pkcs12
    from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID
except ModuleNotFoundError as error:
    raise missing_extra("cryptography") from error

VALIDITY = timedelta(days=30)


def _new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def _key_pem(
    key: ec.EllipticCurvePrivateKey,
    form: serialization.PrivateFormat = serialization.PrivateFormat.PKCS8,
) -> str:
    return key.private_bytes(
        serialization.Encoding.PEM, form, serialization.NoEncryption()
    ).decode()


def signing_key_pem() -> str:
    """A key for service account tokens. kube-apiserver cannot read this one as PKCS #8."""
    return _key_pem(_new_key(), serialization.PrivateFormat.TraditionalOpenSSL)


def java_truststore(bundle_pem: bytes, password: str) -> bytes:
    """A bundle of authorities as PKCS #12, the form in which Java reads them."""
    with warnings.catch_warnings(action="ignore"):  # Some public roots predate today's rules.
        authorities = x509.load_pem_x509_certificates(bundle_pem)
    entries = [pkcs12.PKCS12Certificate(cert, b"%d" % n) for n, cert in enumerate(authorities)]
    encryption = serialization.BestAvailableEncryption(password.encode())
    return pkcs12.serialize_java_truststore(entries, encryption)


def _name(common_name: str, organizations: Sequence[str] = ()) -> x509.Name:
    parts = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, name) for name in organizations]
    return x509.Name([*parts, x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


class Authority:
    """Issues (certificate, key) pairs as PEM text. Trust them by trusting `cert_pem`."""

    def __init__(self) -> None:
        self._key = _new_key()
        self._name = _name("podledger testing CA")
        signs_certificates = x509.KeyUsage(
            digital_signature=True,
            key_cert_sign=True,
            crl_sign=True,
            content_commitment=False,
            key_encipherment=False,
            data_encipherment=False,
            key_agreement=False,
            encipher_only=False,
            decipher_only=False,
        )
        is_authority = x509.BasicConstraints(ca=True, path_length=0)
        self.cert_pem = self._sign(self._name, self._key, is_authority, signs_certificates)

    def server_certificate(self) -> tuple[str, str]:
        """For 127.0.0.1 and localhost."""
        hosts = [x509.IPAddress(ipaddress.ip_address(LOOPBACK)), x509.DNSName("localhost")]
        usage = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])
        key = _new_key()
        cert_pem = self._sign(_name("localhost"), key, usage, x509.SubjectAlternativeName(hosts))
        return cert_pem, _key_pem(key)

    def client_certificate(self, user: str, groups: Sequence[str] = ()) -> tuple[str, str]:
        usage = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH])
        key = _new_key()
        return self._sign(_name(user, groups), key, usage), _key_pem(key)

    def _sign(
        self, subject: x509.Name, key: ec.EllipticCurvePrivateKey, *extensions: x509.ExtensionType
    ) -> str:
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            issuer_name=self._name,
            subject_name=subject,
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - timedelta(hours=1),
            not_valid_after=now + VALIDITY,
        )
        # Python 3.13 verifies strictly, which needs both identifiers and critical constraints.
        identifiers = (
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()),
        )
        for extension in (*identifiers, *extensions):
            critical = isinstance(extension, x509.BasicConstraints | x509.KeyUsage)
            builder = builder.add_extension(extension, critical)
        certificate = builder.sign(self._key, hashes.SHA256())
        return certificate.public_bytes(serialization.Encoding.PEM).decode()
