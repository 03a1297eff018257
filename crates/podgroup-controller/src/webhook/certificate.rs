//! The certificate in use, replaced without a restart.

use super::self_signed;
use crate::cli::Webhook;
use crate::logging::Waiting;
use crate::metrics::Metrics;
use anyhow::Context;
use parking_lot::RwLock;
use podgroup_watch::Api;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

const FILE_POLL: Duration = Duration::from_secs(1);
const SECRET_POLL: Duration = Duration::from_secs(5);

#[expect(
    deprecated,
    reason = "kube's client uses ring, and one provider is enough"
)]
pub fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// A certificate chain and its key, as PEM.
#[derive(Clone, PartialEq)]
pub struct Pair {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

impl Pair {
    /// Fails unless the key is the certificate's. Also gives the expiry, in Unix seconds.
    pub fn load(&self) -> anyhow::Result<(CertifiedKey, i64)> {
        let chain =
            CertificateDer::pem_slice_iter(&self.certificate).collect::<Result<Vec<_>, _>>()?;
        let (_, leaf) = x509_parser::parse_x509_certificate(
            chain.first().context("there is no PEM certificate")?,
        )?;
        let expiry = leaf.validity().not_after.timestamp();
        let key =
            PrivateKeyDer::from_pem_slice(&self.key).context("there is no PEM private key")?;
        Ok((CertifiedKey::from_der(chain, key, &provider())?, expiry))
    }
}

#[derive(Debug, Default)]
pub struct Certificates(RwLock<Option<Arc<CertifiedKey>>>);

impl ResolvesServerCert for Certificates {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.read().clone()
    }
}

impl Certificates {
    /// Never returns. A pair that cannot be used leaves the last good one in place.
    pub async fn keep_current(
        self: Arc<Self>,
        flags: Webhook,
        api: Api,
        metrics: Arc<Metrics>,
        ready: Arc<AtomicBool>,
        dry_run: bool,
    ) {
        let (mut waiting, mut current) = (Waiting::new("the webhook's certificate"), None);
        loop {
            let (pair, poll, fix) = match (&flags.webhook_secret, &flags.webhook_configuration) {
                // It stores no certificate, so it would make a new one each time.
                (Some(_), _) if dry_run && current.is_some() => std::future::pending().await,
                (Some(secret), Some(configuration)) => (
                    self_signed::maintain(&api, secret, &configuration.0, dry_run).await,
                    if current.is_some() {
                        SECRET_POLL
                    } else {
                        FILE_POLL
                    },
                    "create the Secret and the MutatingWebhookConfiguration, and grant get and patch on both",
                ),
                _ => (
                    read_files(&flags),
                    FILE_POLL,
                    "give --tls-cert-file and --tls-private-key-file a matching PEM pair",
                ),
            };
            let installed = pair.and_then(|pair| {
                if current.as_ref() != Some(&pair) {
                    let (key, expiry) = pair.load()?;
                    *self.0.write() = Some(Arc::new(key));
                    metrics.certificate_expiry.set(expiry);
                    ready.store(true, Relaxed);
                    tracing::info!(expiry, "loaded the webhook's certificate");
                    current = Some(pair);
                }
                Ok(())
            });
            match installed {
                Ok(()) => waiting.over(),
                Err(cause) => waiting.because(&format!("{cause:#}"), fix),
            }
            tokio::time::sleep(poll).await;
        }
    }
}

fn read_files(flags: &Webhook) -> anyhow::Result<Pair> {
    let read = |path: &Option<std::path::PathBuf>| {
        let path = path.as_deref().context("a file is not given")?;
        crate::run::read_file(path, 1).with_context(|| path.display().to_string())
    };
    Ok(Pair {
        certificate: read(&flags.tls_cert_file)?,
        key: read(&flags.tls_private_key_file)?,
    })
}
