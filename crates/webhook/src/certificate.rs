//! Holds the certificate that the webhook serves, and replaces it when its source changes.

use crate::key_pair::KeyPair;
use crate::self_signed::SelfSigned;
use anyhow::Context;
use parking_lot::RwLock;
use podgroup_client::{Client, RetryLog};
use podgroup_config::{Name, NamespacedName, read_file};
use prometheus_client::metrics::gauge::Gauge;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

const POLL: Duration = Duration::from_secs(1);
/// The Secret and the webhook configuration are polled, because their RBAC rules grant only `get` and `patch`.
const API_POLL: Duration = Duration::from_secs(5);
const MAX_FILE_MIB: usize = 1;

#[derive(Clone)]
pub enum CertificateSource {
    Files {
        certificate: PathBuf,
        key: PathBuf,
    },
    /// We keep our own certificate in the Secret, and make the MutatingWebhookConfiguration trust it.
    SelfSigned {
        secret: NamespacedName,
        configuration: Name,
    },
}

#[derive(Debug)]
pub struct CertificateStore {
    current: RwLock<Option<Arc<CertifiedKey>>>,
    expiry_metric: Gauge,
}

impl ResolvesServerCert for CertificateStore {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.current.read().clone()
    }
}

impl CertificateStore {
    pub fn new(expiry_metric: Gauge) -> Self {
        Self {
            current: RwLock::new(None),
            expiry_metric,
        }
    }

    pub fn has_certificate(&self) -> bool {
        self.current.read().is_some()
    }

    /// Loads the certificate, and loads it again whenever it changes. It never returns.
    pub async fn keep_current(
        self: Arc<Self>,
        source: CertificateSource,
        client: Client,
        dry_run: bool,
    ) {
        let is_self_signed = matches!(source, CertificateSource::SelfSigned { .. });
        let mut log = RetryLog::new("the webhook's certificate");
        let mut installed = None;
        loop {
            match source
                .load(&client, dry_run)
                .await
                .and_then(|pair| self.install(pair, &mut installed))
            {
                Ok(()) => log.succeeded(),
                Err(cause) => log.failed(&format!("{cause:#}"), source.suggested_fix()),
            }
            if !is_self_signed || installed.is_none() {
                tokio::time::sleep(POLL).await;
            } else if dry_run {
                // A dry run stores no certificate, so each further round would generate another one.
                std::future::pending::<()>().await;
            } else {
                tokio::time::sleep(API_POLL).await;
            }
        }
    }

    fn install(&self, pair: KeyPair, installed: &mut Option<KeyPair>) -> anyhow::Result<()> {
        if installed.as_ref() == Some(&pair) {
            return Ok(());
        }
        let parsed = pair.parse()?;
        self.expiry_metric.set(parsed.expiry);
        *self.current.write() = Some(Arc::new(parsed.certified_key));
        tracing::info!(expiry = parsed.expiry, "loaded the webhook's certificate");
        *installed = Some(pair);
        Ok(())
    }
}

impl CertificateSource {
    async fn load(&self, client: &Client, dry_run: bool) -> anyhow::Result<KeyPair> {
        match self {
            Self::Files { certificate, key } => Ok(KeyPair {
                certificate: read_pem(certificate)?,
                key: read_pem(key)?,
            }),
            Self::SelfSigned {
                secret,
                configuration,
            } => {
                SelfSigned {
                    client,
                    secret,
                    configuration: &configuration.0,
                    dry_run,
                }
                .ensure()
                .await
            }
        }
    }

    fn suggested_fix(&self) -> &'static str {
        match self {
            Self::Files { .. } => {
                "give --tls-cert-file and --tls-private-key-file a matching PEM pair"
            }
            Self::SelfSigned { .. } => {
                "create the Secret and the MutatingWebhookConfiguration, and grant get and patch on both"
            }
        }
    }
}

fn read_pem(path: &Path) -> anyhow::Result<Vec<u8>> {
    read_file(path, MAX_FILE_MIB).with_context(|| path.display().to_string())
}
