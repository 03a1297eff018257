//! A certificate chain and its private key.

use anyhow::Context;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

#[expect(
    deprecated,
    reason = "kube's client uses ring, and one provider is enough"
)]
pub(crate) fn crypto_provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Both fields are PEM.
#[derive(Clone, PartialEq)]
pub(crate) struct KeyPair {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

pub(crate) struct ParsedKeyPair {
    pub certified_key: CertifiedKey,
    /// The time at which the certificate expires, in Unix seconds.
    pub expiry: i64,
}

impl KeyPair {
    /// Fails unless both parts can be parsed and the key belongs to the certificate.
    pub fn parse(&self) -> anyhow::Result<ParsedKeyPair> {
        let chain =
            CertificateDer::pem_slice_iter(&self.certificate).collect::<Result<Vec<_>, _>>()?;
        let (_, leaf) = x509_parser::parse_x509_certificate(
            chain.first().context("there is no PEM certificate")?,
        )?;
        let expiry = leaf.validity().not_after.timestamp();
        let key =
            PrivateKeyDer::from_pem_slice(&self.key).context("there is no PEM private key")?;
        let certified_key = CertifiedKey::from_der(chain, key, &crypto_provider())?;
        Ok(ParsedKeyPair {
            certified_key,
            expiry,
        })
    }
}
