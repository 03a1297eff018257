//! The admission webhook, which marks a pod with its group while the pod is being created.
//!
//! Guarantees:
//! - It never denies a pod. A pod that it cannot read or group is allowed unchanged.
//! - It answers from the request and the settings alone, so every replica can answer, whether it leads or not.
//! - It runs on a thread of its own, so the controller's lists never delay it.
//! - A certificate is replaced without a restart, and a broken one leaves the last good one in use.

mod certificate;
mod handler;
mod key_pair;
mod review;
mod self_signed;

pub use certificate::{CertificateSource, CertificateStore};
pub use handler::{Handler, RequestCounter};
pub use review::SubgroupFinder;

use std::sync::Arc;

/// Starts serving on a new thread. Handshakes fail until `certificates` has loaded a certificate.
pub fn start(
    listener: std::net::TcpListener,
    handler: Handler,
    certificates: Arc<CertificateStore>,
) -> anyhow::Result<()> {
    let tls = rustls::ServerConfig::builder_with_provider(key_pair::crypto_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_cert_resolver(certificates);
    let handler = Arc::new(handler);
    let serve = podgroup_server::serve(listener, Some(Arc::new(tls).into()), move |request| {
        handler.clone().handle(request)
    });
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    std::thread::Builder::new()
        .name("webhook".into())
        .spawn(move || runtime.block_on(serve))?;
    Ok(())
}
