//! Keeps the credentials for the API server, and reads them again as soon as it rejects them.
//!
//! kube alone reads a token file only once a minute, and would use a revoked token until then.

use kube::client::ConfigExt;
use kube::client::middleware::AuthLayer;
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Reading the credentials may run a program, and many requests fail at once when a token is revoked.
const TIME_BETWEEN_RELOADS: Duration = Duration::from_secs(1);

pub(crate) struct Credentials {
    config: Arc<kube::Config>,
    /// This is `None` if a client certificate is the only credential.
    layer: Mutex<Option<Arc<AuthLayer>>>,
    last_reload: Mutex<Option<Instant>>,
}

impl Credentials {
    pub fn load(config: Arc<kube::Config>) -> kube::Result<Self> {
        Ok(Self {
            layer: Mutex::new(config.auth_layer()?.map(Arc::new)),
            last_reload: Mutex::new(None),
            config,
        })
    }

    pub fn layer(&self) -> Option<Arc<AuthLayer>> {
        self.layer.lock().clone()
    }

    pub fn reload(&self) {
        let mut last_reload = self.last_reload.lock();
        if last_reload.is_some_and(|time| time.elapsed() < TIME_BETWEEN_RELOADS) {
            return;
        }
        *last_reload = Some(Instant::now());
        drop(last_reload);
        match self.config.auth_layer() {
            Ok(layer) => *self.layer.lock() = layer.map(Arc::new),
            Err(error) => tracing::debug!(
                cause = error.to_string(),
                "cannot read the credentials again"
            ),
        }
    }
}
